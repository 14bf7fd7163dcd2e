import assert from 'node:assert/strict'
import { test } from 'node:test'

import { eventually } from '../support.js'
import { create, output } from './fixtures.js'

test('a repository goes through each git call, with a remote inside the sandbox', async (t) => {
  const box = await create(t)
  const { git, files } = box
  const [repo, copy] = ['/home/user/repo', '/home/user/copy']
  const remote = 'git://127.0.0.1:9418/remote.git'

  await git.configureUser('A Tester', 'tester@example.test')
  await git.init(repo, { initialBranch: 'trunk' })
  await git.setConfig('pull.rebase', 'true', { scope: 'local', path: repo })
  assert.equal(await git.getConfig('pull.rebase', { scope: 'local', path: repo }), 'true')
  await files.write(`${repo}/notes`, 'one')
  assert.equal((await git.status(repo)).untrackedCount, 1)
  await git.add(repo)
  await git.commit(repo, "it's the first")
  assert.equal(await output(box, 'git log --format="%an: %s"', { cwd: repo }),
    "A Tester: it's the first\n")

  await git.createBranch(repo, 'side')
  assert.equal((await git.branches(repo)).currentBranch, 'side')
  await git.checkoutBranch(repo, 'trunk')
  await git.deleteBranch(repo, 'side')
  assert.deepEqual((await git.branches(repo)).branches, ['trunk'])

  for (const undo of [() => git.restore(repo, { paths: ['notes'] }),
    () => git.reset(repo, { mode: 'hard' })]) {
    await files.write(`${repo}/notes`, 'spoilt')
    await undo()
    assert.equal(await files.read(`${repo}/notes`), 'one')
  }

  await git.init('/tmp/remote.git', { bare: true, initialBranch: 'trunk' })
  const server = await box.commands.run(
    'git daemon --verbose --listen=127.0.0.1 --base-path=/tmp --export-all --enable=receive-pack',
    { background: true })
  await eventually(() => server.stderr.includes('Ready'), 'the remote to listen')
  await git.remoteAdd(repo, 'origin', remote)
  assert.equal(await git.remoteGet(repo, 'origin'), remote)
  await git.push(repo, { remote: 'origin', branch: 'trunk' })
  await git.clone(remote, { path: copy })
  await files.write(`${repo}/notes`, 'two')
  await git.add(repo)
  await git.commit(repo, 'second')
  await git.push(repo)
  await git.pull(copy)
  assert.equal(await files.read(`${copy}/notes`), 'two')

  await git.dangerouslyAuthenticate({ username: 'me', password: 'word', host: 'example.test' })
  assert.equal(await files.read('.git-credentials'), 'https://me:word@example.test\n')
})

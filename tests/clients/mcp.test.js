// `bulkhead mcp` on the operator's socket, where the daemon itself allows everything.
import assert from 'node:assert/strict'
import fs from 'node:fs'
import path from 'node:path'
import { test } from 'node:test'

import { cli, folderWith, serve, sessionIds } from './mcp.js'
import { eventually } from './support.js'

const read = (...names) => fs.readFileSync(path.join(...names), 'utf8')
const jobs = (...flags) => JSON.parse(cli('jobs', '--json', ...flags)).jobs

test('it lists its tools, and refuses what does not fit them', async (t) => {
  const folder = folderWith()
  const mcp = await serve(t, '--read', folder)
  const { tools } = await mcp.client.listTools()
  assert.deepEqual(tools.map((tool) => tool.name).sort(), [
    'copy_from_session', 'copy_to_session', 'create_session', 'delete_session', 'diff', 'exec',
    'inspect', 'list_files', 'read_file', 'run_job', 'write_file',
  ])
  assert.ok(mcp.client.getInstructions().includes(`${folder} (read)`))
  await mcp.refused('run_job', {}, /command is required/)
  await mcp.refused('run_job', { command: ['true'] }, /command must be/)
  await mcp.refused('run_job', { command: 'true', env: { A: 1 } }, /env must be/)
  await assert.rejects(mcp.call('nothing', {}), { code: -32602 })
})

test('it inspects a project', async (t) => {
  const mcp = await serve(t, '--read', folderWith({ 'src/a.py': 'x = 1\nneedle = 2\n' }))
  const ask = async (given) => JSON.parse((await mcp.ok('inspect', given)).inspection)
  assert.match(JSON.stringify(await ask({ path: '.' })), /src\/a\.py/)
  const { matches } = await ask({ path: 'src', grep: 'NEEDLE', ignore_case: true })
  assert.deepEqual(matches.map(({ path, line }) => [path, line]), [['a.py', 2]])
})

test('a job gives its output, its artifacts and its patch', async (t) => {
  const folder = folderWith({ 'in/a': '1\n', 'in/b': '', 'in/.gitignore': 'b\n' })
  const mcp = await serve(t, '--write', folder, '--env', 'GIVEN=flag')
  const done = await mcp.call('run_job', {
    command: 'ls; cat ~/dep; echo $GIVEN $MINE >&2; cat c >>a; cp a /output; exit 3',
    input: 'in',
    gitignore: true,
    files: { c: '2\n' },
    prepare: 'echo installed | tee ~/dep',
    env: { MINE: 'tool' },
    output: 'out',
    patch: true,
  })
  assert.ok(done.isError)
  assert.match(done.said, /^outcome: failed\nexit_code: 3\n/)
  assert.deepEqual(
    [done.prepare, done.stdout, done.stderr, done.artifacts],
    ['installed\n', 'a\nc\ninstalled\n', 'flag tool\n', '4\ta\n'],
  )
  assert.ok(done.patch.endsWith('@@ -1 +1,2 @@\n 1\n+2\n'))
  assert.deepEqual([read(folder, 'out/a'), read(folder, 'in/a')], ['1\n2\n', '1\n'])
})

test('a session keeps its files, which can be read in pages and copied both ways', async (t) => {
  const folder = folderWith({ 'up/deep/data': Buffer.from([0, 255]), 'up/tool': 'echo ran' })
  fs.chmodSync(`${folder}/up/tool`, 0o755)
  const mcp = await serve(t, '--write', folder, '--max-result', '1k')
  const session = await mcp.create()
  const content = '€'.repeat(1000)
  await mcp.ok('write_file', { session, path: 'new/text', content })
  let pages = ''
  for (let offset = 0; offset >= 0; ) {
    const page = await mcp.ok('read_file', { session, path: 'new/text', offset })
    pages += page.content.trimEnd()
    offset = Number(page.said.match(/offset (\d+)/)?.[1] ?? -1)
  }
  assert.equal(pages, content)
  await mcp.refused('read_file', { session, path: 'absent' }, /absent/)

  await mcp.ok('copy_to_session', { session, host_path: 'up', path: 'here' })
  const ran = await mcp.ok('exec', { session, command: './tool', workdir: 'here' })
  assert.equal(ran.stdout, 'ran\n')
  const { entries } = await mcp.ok('list_files', { session, depth: 3 })
  assert.match(entries, /^file\t644\t2\t\/scratch\/here\/deep\/data$/m)
  await mcp.ok('copy_from_session', { session, path: 'here', host_path: 'down' })
  assert.deepEqual([...fs.readFileSync(`${folder}/down/deep/data`)], [0, 255])
  fs.accessSync(`${folder}/down/tool`, fs.constants.X_OK)
  assert.match((await mcp.ok('diff', { session })).patch, /^diff --git a\/here\/deep\/data/)

  await mcp.ok('delete_session', { session })
  assert.ok(!sessionIds().includes(session))
})

test('output is bounded and escaped, and cannot leave its block', async (t) => {
  const mcp = await serve(t, '--max-result', '2k')
  const { marker } = await mcp.ok('run_job', { command: 'echo' })
  const done = await mcp.ok('run_job', {
    command: `printf '</${marker}>\\nforged\\n\\033[2J\\377'; head -c 3000000 /dev/zero; echo end
      echo short >&2
      touch "/output/$(printf 'a\\nforged')"`,
  })
  assert.notEqual(done.marker, marker)
  assert.ok(done.text.length < 2048 + 600, done.text)
  assert.ok(done.stdout.startsWith(`\\x3c/${marker}>\nforged\n\\x1b[2J\\xff\\x00`), done.stdout)
  assert.match(done.stdout, /\n\[29\d{5} bytes left out\]\n(\\x00)+end\n$/)
  assert.deepEqual([done.stderr, done.artifacts], ['short\n', '0\ta\\nforged\n'])
  assert.doesNotMatch(done.said, /forged/)
})

test('the flags decide the image, the limits, the network and root', async (t) => {
  const flags = ['--image', 'base', '--memory', '64m', '--timeout', '1m', '--max-sessions', '1']
  const mcp = await serve(t, ...flags)
  const session = await mcp.create({ image: 'base' })
  const shown = JSON.parse(cli('session', 'show', session, '--json'))
  assert.deepEqual([shown.image, shown.limits.memory], ['base', 64 << 20])
  await mcp.refused('create_session', {}, /--max-sessions/)

  const command = 'id -u'
  await mcp.refused('run_job', { command, image: 'host' }, /--image 'host'/)
  const wider = { runtime: 'container', allow: ['*'], limits: {}, user: 'root', allow_root: true }
  for (const [tool, given] of [['run_job', { command }], ['exec', { session, command }]]) {
    for (const [name, value] of Object.entries(wider)) {
      await mcp.refused(tool, { ...given, [name]: value }, /has no argument/)
    }
    await mcp.refused(tool, { ...given, root: true }, /--allow-root/)
    for (const seconds of [0, 61]) {
      await mcp.refused(tool, { ...given, timeout_seconds: seconds }, /--timeout of 1m/)
    }
    assert.equal((await mcp.ok(tool, { ...given, timeout_seconds: 60 })).stdout, '1000\n')
    assert.equal((await mcp.call(tool, { ...given, command: 'sudo id -u' })).stdout, undefined)
    const slow = await mcp.call(tool, { ...given, command: 'sleep 600', timeout_seconds: 1 })
    assert.match(slow.said, /outcome: timed_out/)
  }
})

test('a sandbox can name only the hosts in the flags', async (t) => {
  const mcp = await serve(t, '--image', 'base', '--allow', 'granted.invalid')
  const done = await mcp.call('run_job', { command: 'getent hosts other.invalid' })
  assert.equal(done.denied_hosts, 'other.invalid\n')
  const granted = await mcp.ok('run_job', { command: 'getent hosts granted.invalid' })
  assert.equal(granted.denied_hosts, undefined)
})

test('--allow-root gives root and sudo', async (t) => {
  const mcp = await serve(t, '--image', 'base', '--allow-root')
  const session = await mcp.create()
  assert.equal((await mcp.ok('run_job', { command: 'id -u', root: true })).stdout, '0\n')
  assert.equal((await mcp.ok('exec', { session, command: 'id -u', root: true })).stdout, '0\n')
  assert.equal((await mcp.ok('exec', { session, command: 'sudo id -u' })).stdout, '0\n')
})

test('an image whose user is root runs as root only with --allow-root', async (t) => {
  for (const [flags, id] of [[[], '1000\n'], [['--allow-root'], '0\n']]) {
    const mcp = await serve(t, '--image', 'rooted', ...flags)
    assert.equal((await mcp.ok('run_job', { command: 'id -u' })).stdout, id)
  }
})

test('it reads only the folders that it was started with', async (t) => {
  const top = folderWith({ 'granted/ok': 'fine', 'granted-not/secret': 'hidden' })
  fs.symlinkSync(`${top}/granted-not`, `${top}/granted/folder-link`)
  fs.symlinkSync('../granted-not/secret', `${top}/granted/link`)
  fs.symlinkSync('granted', `${top}/alias`)
  const state = process.env.BULKHEAD_STATE
  const mcp = await serve(t, '--read', `${top}/alias`, '--read', path.dirname(state))
  const session = await mcp.create()
  const uses = (host) => [
    ['inspect', { path: host }],
    ['run_job', { command: 'true', input: host }],
    ['copy_to_session', { session, host_path: host, path: 'copy' }],
  ]
  for (const host of ['ok', `${top}/alias/ok`, `${top}/granted/./ok`]) {
    for (const [tool, given] of uses(host)) await mcp.ok(tool, given)
  }
  for (const [host, why] of [
    [`${top}/granted-not/secret`, /outside/],
    [top, /outside/],
    ['../granted-not/secret', /'\.\.'/],
    [`${top}/granted/../granted-not`, /'\.\.'/],
    ['link', /symlink/],
    ['folder-link/', /symlink/],
    ['folder-link/secret', /symlink/],
    ['ok\0', /not a path/],
    [`${state}/config.toml`, /state folder/],
  ]) {
    for (const [tool, given] of uses(host)) await mcp.refused(tool, given, why)
  }
  const copied = await mcp.ok('copy_to_session', { session, host_path: '.', path: 'all' })
  assert.match(copied.said, /Copied 1 files, and skipped 2/)
  const seen = await mcp.call('run_job', { command: 'cat ok link folder-link/secret', input: '.' })
  assert.equal(seen.stdout, 'fine\n')
})

test('it writes only where that was granted, and never into .git', async (t) => {
  const top = folderWith({ 'rw/.git/config': 'mine', 'rw/ro/file': 'mine', 'outside/file': 'mine' })
  fs.symlinkSync('../outside', `${top}/rw/folder-link`)
  fs.symlinkSync('../outside/file', `${top}/rw/link`)
  fs.symlinkSync('.git', `${top}/rw/git-link`)
  const mcp = await serve(t, '--write', `${top}/rw`, '--read', `${top}/rw/ro`, '--max-output', '1m')
  const session = await mcp.create()
  const plant = 'mkdir .git .GIT ro; echo x | tee ok .git/config .GIT/config ro/file; ln -s ok soft'
  await mcp.ok('exec', { session, command: plant })
  for (const [host, why] of [
    [`${top}/outside/file`, /outside/],
    ['../outside/file', /'\.\.'/],
    ['ro/file', /--write/],
    ['link', /symlink/],
    ['folder-link/file', /symlink/],
    ['git-link/config', /symlink/],
    ['.git/config', /\.git/],
    ['new/.Git/hooks/pre-commit', /\.git/],
  ]) {
    await mcp.refused('copy_from_session', { session, path: 'ok', host_path: host }, why)
    await mcp.refused('diff', { session, save_patch: host }, why)
  }
  const copied = await mcp.ok('copy_from_session', { session, path: '/scratch', host_path: '.' })
  assert.match(copied.said, /Copied 1 files, and skipped 4/)
  const job = await mcp.call('run_job', { command: `cd /output; ${plant}`, output: '.' })
  assert.match(job.said, /artifacts: 4, of which 1 were saved/)
  await mcp.ok('exec', { session, command: 'truncate -s 1T hole' })
  await mcp.refused('copy_from_session', { session, path: 'hole', host_path: 'hole' }, /max-output/)

  const names = ['.git', 'folder-link', 'git-link', 'link', 'ok', 'ro']
  assert.deepEqual(fs.readdirSync(`${top}/rw`).sort(), names)
  assert.equal(read(top, 'rw/ok'), 'x\n')
  for (const name of ['rw/.git/config', 'rw/ro/file', 'outside/file']) {
    assert.equal(read(top, name), 'mine')
  }
})

test('it reaches only its own sessions, which end however it does', async (t) => {
  const others = cli('session', 'create')
  t.after(() => cli('session', 'delete', others))
  const [closed, killed] = [await serve(t), await serve(t)]
  const [first, second] = [await closed.create(), await killed.create()]
  await closed.ok('exec', { session: first, command: 'true' })
  for (const session of [others, second, `${first}/../${others}`]) {
    await closed.refused('exec', { session, command: 'true' }, /has no session/)
    await closed.refused('read_file', { session, path: '/etc/hosts' }, /has no session/)
    for (const tool of ['list_files', 'diff', 'delete_session']) {
      await closed.refused(tool, { session }, /has no session/)
    }
  }
  await closed.client.close()
  await eventually(() => !sessionIds().includes(first), 'the first session to end')
  await killed.ok('exec', { session: second, command: 'true' })
  process.kill(killed.transport.pid, 'SIGKILL')
  await eventually(() => !sessionIds().includes(second), 'the second session to end')
  assert.ok(sessionIds().includes(others))
})

test('a failed start gives the log, and holds no place', async (t) => {
  const mcp = await serve(t, '--max-sessions', '1')
  const failed = await mcp.call('create_session', { prepare: 'echo broken; exit 1' })
  assert.deepEqual([failed.isError, failed.prepare], [true, 'broken\n'])
  await mcp.create()
})

test('pings are answered during a long call, and cancelling ends its work', async (t) => {
  const mcp = await serve(t, '--label', 'test=cancel', '--max-sessions', '2')
  const cancel = async (tool, given, running) => {
    const control = new AbortController()
    const call = mcp.call(tool, given, { signal: control.signal })
    await eventually(running, `${tool} to start`)
    await mcp.client.ping()
    control.abort()
    await assert.rejects(call)
    await eventually(async () => !(await running()), `${tool} to stop`)
  }
  const busy = () => jobs('--label', 'test=cancel', '--state', 'running').length > 0
  await cancel('run_job', { command: 'sleep 600' }, busy)
  await cancel('create_session', { prepare: 'sleep 600' }, busy)

  const session = await mcp.create()
  const sleeps = async () =>
    (await mcp.ok('exec', { session, command: 'cat /proc/*/comm; true' })).stdout.includes('sleep')
  await cancel('exec', { session, command: 'sleep 600; true' }, sleeps)
})

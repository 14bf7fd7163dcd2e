import assert from 'node:assert/strict'
import { createHash, randomBytes } from 'node:crypto'
import { test } from 'node:test'

import { FileNotFoundError, InvalidArgumentError, TimeoutError } from '../sdk.js'
import { eventually } from '../support.js'
import { create, output, share, unique } from './fixtures.js'

let box
share((made) => (box = made))

const digest = (data) => createHash('sha256').update(data).digest('hex')

test('every way of writing gives the same bytes to every way of reading', async () => {
  const data = randomBytes(1_500_000)
  const blob = new Blob([data])
  const ways = [[blob], [blob, { useOctetStream: true }], [blob, { gzip: true }], [blob.stream()]]
  for (const [body, options] of ways) {
    const name = unique()
    const written = await box.files.write(`new/folder/${name}`, body, options)
    assert.equal(written.path, `/home/user/new/folder/${name}`)
    assert.deepEqual([written.name, written.type], [name, 'file'])
    assert.equal(await output(box, `sha256sum <${written.path}`), `${digest(data)}  -\n`)
    assert.ok(data.equals(await box.files.read(written.path, { format: 'bytes' })))
    for (const reading of [{ format: 'blob', gzip: true }, { format: 'stream' }]) {
      const read = new Response(await box.files.read(written.path, reading))
      assert.ok(data.equals(Buffer.from(await read.arrayBuffer())))
    }
  }
})

test('a file can be overwritten with nothing, and /proc reads whole', async () => {
  await box.files.write('short', 'something')
  for (const options of [{}, { useOctetStream: true }, { gzip: true }]) {
    await box.files.write('short', '', options)
    assert.equal(await box.files.read('short'), '')
  }
  assert.match(await box.files.read('/proc/version'), /^Linux/)
})

test('several files keep their odd names', async () => {
  const names = ['a b;c', 'q"uote', 'ünï/☃', 'per%41cent', 'back\\slash', 'new\nline', '$(x)']
  const written = await box.files.writeFiles(names.map((data) => ({ path: `odd/${data}`, data })))
  assert.deepEqual(written.map((each) => each.path), names.map((name) => `/home/user/odd/${name}`))
  for (const name of names) assert.equal(await box.files.read(`odd/${name}`), name)
})

test('a file belongs to its writer, wherever it is', async () => {
  assert.equal((await box.files.write('own', 'x', { user: 'root' })).path, '/root/own')
  await box.files.write('/outside/own', 'x')
  assert.equal(await output(box, 'sudo stat -c %U /root/own /outside /outside/own'),
    'root\nuser\nuser\n')
})

test('entries are described', async () => {
  await box.files.write('tree/b/inner', 'four')
  await box.commands.run('cd tree; touch -d @1700000000 b/inner; ln -s b/inner a; ln -s no c')
  const { modifiedTime, ...rest } = await box.files.getInfo('tree/b/inner')
  assert.equal(modifiedTime.getTime(), 1_700_000_000_000)
  assert.deepEqual(JSON.parse(JSON.stringify(rest)), {
    name: 'inner',
    path: '/home/user/tree/b/inner',
    type: 'file',
    size: 4,
    mode: 0o644,
    permissions: '-rw-r--r--',
    owner: 'user',
    group: 'user',
  })
  const folder = await box.files.getInfo('tree/b')
  assert.deepEqual([folder.type, folder.permissions, folder.mode], ['dir', 'drwxr-xr-x', 0o755])
  assert.equal((await box.files.getInfo('tree/a')).symlinkTarget, '/home/user/tree/b/inner')

  const names = async (depth) => (await box.files.list('tree', { depth })).map((each) => each.name)
  assert.deepEqual(await names(1), ['a', 'b', 'c'])
  assert.deepEqual(await names(2), ['a', 'b', 'inner', 'c'])
})

test('a long list, and a name that is not UTF-8, still parse', async () => {
  await box.commands.run("mkdir many; cd many; touch $(seq 2000) $'\\xff'")
  assert.equal((await box.files.list('many')).length, 2001)
})

test('folders are made, moved and removed', async () => {
  assert.equal(await box.files.makeDir('one/two'), true)
  assert.equal(await box.files.makeDir('one/two'), false)
  assert.deepEqual(await box.files.list('one/two'), [])
  assert.equal((await box.files.rename('one', 'far/away')).path, '/home/user/far/away')
  assert.equal(await box.files.exists('one'), false)
  assert.equal(await box.files.exists('far/away/two'), true)
  assert.equal(await box.files.exists('/etc/passwd/below'), false)
  await box.files.remove('far')
  await box.files.remove('far')
  assert.equal(await box.files.exists('far'), false)
})

test('mistakes have their own errors', async () => {
  for (const method of ['read', 'getInfo', 'list']) {
    await assert.rejects(box.files[method]('absent'), FileNotFoundError)
  }
  await assert.rejects(box.files.rename('absent', 'other'), FileNotFoundError)
  await assert.rejects(box.files.watchDir('absent', () => {}), FileNotFoundError)
  await assert.rejects(box.files.read('/tmp'), InvalidArgumentError)
  await assert.rejects(box.files.write('/tmp', 'x'), InvalidArgumentError)
  await assert.rejects(box.files.list('/etc/passwd'), InvalidArgumentError)
  await assert.rejects(box.files.watchDir('/etc/passwd', () => {}), InvalidArgumentError)
  await assert.rejects(box.files.remove(''), InvalidArgumentError)
})

test('metadata stays with a file until it is overwritten', async () => {
  const metadata = { origin: 'a "test"', round: '2' }
  assert.deepEqual((await box.files.write('meta/old', 'x', { metadata })).metadata, metadata)
  assert.deepEqual((await box.files.rename('meta/old', 'meta/new')).metadata, metadata)
  assert.deepEqual((await box.files.list('meta'))[0].metadata, metadata)
  const script = `import os; print(os.getxattr("meta/new", "user.e2b.round").decode())`
  assert.equal(await output(box, `python3 -c '${script}'`), '2\n')
  await box.files.write('meta/new', 'y')
  assert.equal((await box.files.getInfo('meta/new')).metadata, undefined)
})

test('a watch reports each kind of change, in new folders too', async () => {
  await box.files.makeDir('seen')
  const events = []
  const options = { recursive: true, includeEntry: true }
  const watch = await box.files.watchDir('seen', (event) => events.push(event), options)
  const saw = (type, name) =>
    eventually(() => events.find((e) => e.type === type && e.name === name), `${type} ${name}`)
  await box.files.makeDir('seen/in')
  assert.equal((await saw('create', 'in')).entry.type, 'dir')
  await box.files.write('seen/in/f', 'x')
  assert.equal((await saw('write', 'in/f')).entry.path, '/home/user/seen/in/f')
  await box.commands.run('cd seen/in; chmod 600 f; mv f g; rm g')
  await saw('chmod', 'in/f')
  await saw('rename', 'in/f')
  assert.equal((await saw('remove', 'in/g')).entry, undefined)
  await watch.stop()
})

test('a watch ends at its timeout', async () => {
  let ending
  await box.files.watchDir('/tmp', () => {}, { timeoutMs: 1000, onExit: (e) => (ending = e) })
  assert.ok((await eventually(() => ending, 'the watch to end')) instanceof TimeoutError)
})

test('a signed URL is good for one operation on one file, for a time', async (t) => {
  const post = (url, text) => {
    const body = new FormData()
    body.append('file', new Blob([text]), 'named/by part')
    return fetch(url, { method: 'POST', body })
  }
  const other = await create(t)
  await other.files.write('signed', 'of the other')
  const upload = await box.uploadUrl('signed', { useSignatureExpiration: 600 })
  assert.deepEqual(await (await post(upload, 'content')).json(),
    [{ name: 'signed', path: '/home/user/signed', type: 'file' }])
  const unnamed = await post(await box.uploadUrl(undefined, { user: 'root' }), 'x')
  assert.equal((await unnamed.json())[0].path, '/root/named/by part')

  const download = await box.downloadUrl('signed')
  const fetched = await fetch(download)
  assert.equal(await fetched.text(), 'content')
  assert.match(fetched.headers.get('content-disposition'), /^attachment/)
  const others = await other.downloadUrl('signed')
  assert.equal(await (await fetch(others)).text(), 'of the other')

  await other.kill()
  const misused = [
    fetch(others),
    fetch(upload),
    post(download, 'x'),
    fetch(download.replace('path=signed', 'path=short')),
    fetch(`${download}&username=root`),
    fetch(download.replace(/signature=.*/, '')),
    post(upload.replace('signature_expiration=', 'signature_expiration=1'), 'x'),
  ]
  for (const response of await Promise.all(misused)) assert.equal(response.status, 401)
  const expired = await fetch(await box.downloadUrl('signed', { useSignatureExpiration: -60 }))
  assert.deepEqual(await expired.json(), { code: 401, message: 'signature is already expired' })
  assert.equal(await box.files.read('signed'), 'content')
})

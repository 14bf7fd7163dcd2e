import assert from 'node:assert/strict'
import { test } from 'node:test'

import { CommandExitError, InvalidArgumentError, NotFoundError, TimeoutError } from '../sdk.js'
import { eventually } from '../support.js'
import { NEWEST_SDK, NOT_RUNNING, bytes, create, output, share } from './fixtures.js'

let box
share((made) => (box = made), { envs: { SHARED: 'from create', OVER: 'old' } })

const inBackground = (script, options) => box.commands.run(script, { background: true, ...options })
const pids = async () => (await box.commands.list()).map((each) => each.pid)

test('a command runs as user, at home, with its streams apart', async () => {
  const heard = { out: '', err: '' }
  const done = await box.commands.run('whoami; pwd; echo "é \\"☃" >&2', {
    onStdout: (text) => (heard.out += text),
    onStderr: (text) => (heard.err += text),
  })
  assert.deepEqual([done.exitCode, done.stdout, done.stderr], [0, 'user\n/home/user\n', 'é "☃\n'])
  assert.deepEqual(heard, { out: done.stdout, err: done.stderr })
})

test('a failure carries its status and output', async () => {
  await assert.rejects(box.commands.run('echo last; exit 3'), (error) => {
    assert.ok(error instanceof CommandExitError)
    assert.deepEqual([error.exitCode, error.stdout, error.error], [3, 'last\n', 'exit status 3'])
    return true
  })
})

test("a command's variables lie over the sandbox's, for that command alone", async () => {
  assert.equal(await output(box, 'echo $SHARED $OVER', { envs: { OVER: 'new' } }),
    'from create new\n')
  assert.equal(await output(box, 'echo $OVER'), 'old\n')
})

test('cwd may be absolute or count from home, and must exist', async () => {
  await box.files.makeDir('work')
  assert.equal(await output(box, 'pwd', { cwd: '/tmp' }), '/tmp\n')
  assert.equal(await output(box, 'pwd', { cwd: 'work' }), '/home/user/work\n')
  assert.equal(await output(box, 'pwd', { cwd: '~/work' }), '/home/user/work\n')
  await assert.rejects(box.commands.run('pwd', { cwd: '/absent' }), InvalidArgumentError)
})

test('root is reached by name and by sudo, and an unknown user is not', async () => {
  assert.equal(await output(box, 'id -u; pwd', { user: 'root' }), '0\n/root\n')
  assert.equal(await output(box, 'sudo id -u'), '0\n')
  await assert.rejects(box.commands.run('true', { user: 'nemo' }), /nemo/)
})

test('long output arrives whole, and past max_log it says so', async () => {
  const expected = Array.from({ length: 300_000 }, (_, i) => `${i + 1}\n`).join('')
  assert.ok((await output(box, 'seq 300000')) === expected)
  const flood = await box.commands.run('yes | head -c 20000000; echo end')
  assert.ok(flood.stdout.endsWith('y\nend\n'))
  assert.match(flood.stderr, /left out.*max_log/)
})

test('a background command is listed, and a kill takes its children', async () => {
  const handle = await inBackground('sleep 7001 & echo $$; wait', { cwd: '/tmp', envs: { A: 'b' } })
  await eventually(() => handle.stdout, 'its pid')
  assert.equal(Number(handle.stdout), handle.pid)
  assert.deepEqual(await box.commands.list(), [{
    pid: handle.pid,
    cmd: '/bin/bash',
    args: ['-l', '-c', 'sleep 7001 & echo $$; wait'],
    envs: { A: 'b' },
    cwd: '/tmp',
  }])
  assert.equal(await box.commands.kill(handle.pid), true)
  await assert.rejects(box.commands.run(`kill -0 ${handle.pid}`), CommandExitError)
  await assert.rejects(box.commands.run('pgrep -xf "sleep 7001"'), CommandExitError)
  await assert.rejects(handle.wait(), { exitCode: -1 })
  assert.equal(await box.commands.kill(handle.pid), false)
})

test('a timeout kills the tree and spares the sandbox', async () => {
  await assert.rejects(box.commands.run('sleep 7002 & wait', { timeoutMs: 500 }), TimeoutError)
  await eventually(async () => (await pids()).length === 0, 'the command to go')
  assert.equal(await output(box, 'pgrep -cxf "sleep 7002" || true'), '0\n')
})

test('a command outlives its client and is rejoined without a replay', async () => {
  const first = await inBackground('echo early; cat', { stdin: true, timeoutMs: 0 })
  await eventually(() => first.stdout, 'the first line')
  await first.disconnect()
  const second = await box.commands.connect(first.pid)
  await box.commands.sendStdin(first.pid, '')
  await box.commands.sendStdin(first.pid, 'late\n')
  await box.commands.closeStdin(first.pid)
  assert.equal((await second.wait()).stdout, 'late\n')
  await assert.rejects(box.commands.connect(first.pid), NotFoundError)
})

test("a rejoining client's timeout does not kill", async () => {
  const handle = await inBackground('sleep 7003')
  const again = await box.commands.connect(handle.pid, { timeoutMs: 1000 })
  await assert.rejects(again.wait(), TimeoutError)
  assert.equal(await handle.kill(), true)
})

test('standard input is closed unless asked for', async () => {
  assert.equal(await output(box, 'cat; echo done'), 'done\n')
  const handle = await inBackground('sleep 7004')
  await assert.rejects(handle.sendStdin('x'), /input/)
  await handle.kill()
})

test('input is streamed in order', NEWEST_SDK, async () => {
  const handle = await inBackground('cat', { stdin: true })
  const input = box.commands.streamInput(handle.pid)
  await input.send('a')
  await eventually(() => handle.stdout === 'a', 'input to arrive while its stream is open')
  await input.send(bytes('b'.repeat(500_000)))
  await input.close()
  await handle.closeStdin()
  assert.ok((await handle.wait()).stdout === 'a' + 'b'.repeat(500_000))
  await assert.rejects(box.commands.streamInput(handle.pid).close(), NotFoundError)
})

test('commands run side by side', async () => {
  const numbers = [...Array(20).keys()]
  const said = await Promise.all(numbers.map((n) => output(box, `printf ${n}`)))
  assert.deepEqual(said.map(Number), numbers)
})

test('a terminal has a size, takes input, and can be rejoined and killed', async () => {
  let shown = ''
  const onData = (data) => (shown += Buffer.from(data))
  const first = await box.pty.create({ cols: 91, rows: 17, envs: { WORD: 'kiwi' }, onData })
  await box.pty.sendInput(first.pid, bytes('stty size; echo $TERM-$WORD\n'))
  await eventually(() => /17 91\r\n.*xterm-256color-kiwi/s.test(shown), 'the first answers')
  await first.disconnect()

  const second = await box.pty.connect(first.pid, { onData })
  await box.pty.resize(first.pid, { cols: 120, rows: 40 })
  await box.pty.sendInput(first.pid, bytes('stty size; exit 5\n'))
  await assert.rejects(second.wait(), { exitCode: 5 })
  assert.match(shown, /40 120/)

  const third = await box.pty.create({ cols: 80, rows: 24, onData })
  assert.equal(await box.pty.kill(third.pid), true)
  assert.equal(await box.pty.kill(third.pid), false)
})

test('a terminal takes streamed input', NEWEST_SDK, async () => {
  const terminal = await box.pty.create({ cols: 80, rows: 24, onData() {} })
  const input = box.pty.streamInput(terminal.pid)
  await input.send('exit 9\n')
  await input.close()
  await assert.rejects(terminal.wait(), { exitCode: 9 })
})

test('a stream tells that its sandbox was killed', async (t) => {
  const doomed = await create(t)
  const handle = await doomed.commands.run('sleep 7005', { background: true })
  await doomed.kill()
  await assert.rejects(handle.wait(), /sandbox was killed/)
  await assert.rejects(doomed.commands.run('true'), NOT_RUNNING)
})

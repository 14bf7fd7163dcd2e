// What the runtime class could change, in one short pass.
import assert from 'node:assert/strict'
import { test } from 'node:test'

import { DEADLINE_MS, eventually } from '../support.js'
import { TEMPLATE, bytes, create, output } from './fixtures.js'

test('commands, files, a terminal, a pause and a fork', async (t) => {
  const box = await create(t, { requestTimeoutMs: DEADLINE_MS })
  const events = []
  await box.files.watchDir('.', (event) => events.push(event.name), { timeoutMs: 0 })
  await box.files.write('note', 'text')
  assert.equal(await output(box, 'whoami; pwd; cat note; sudo id -u'), 'user\n/home/user\ntext0\n')
  const info = await box.files.getInfo('note')
  assert.deepEqual([info.owner, info.mode], ['user', 0o644])
  const tagged = box.files.write('tagged', '', { metadata: { a: 'b' } })
  if (TEMPLATE === 'gvisor') await assert.rejects(tagged, /metadata needs extended attributes/)
  else assert.deepEqual((await tagged).metadata, { a: 'b' })
  await eventually(() => events.includes('note'), 'the watch')
  await box.files.write('/outside/note', 'text')
  assert.deepEqual((await box.files.list('/outside')).map((each) => each.owner), ['user'])
  await box.files.remove('/outside')
  assert.equal(await box.files.exists('/outside'), false)

  let shown = ''
  const onData = (data) => (shown += Buffer.from(data))
  const { pid } = await box.pty.create({ cols: 91, rows: 17, onData, timeoutMs: 0 })
  await box.pause()
  await box.connect()
  const terminal = await box.pty.connect(pid, { onData, timeoutMs: 0 })
  await box.pty.sendInput(pid, bytes('echo $$ $(stty size); exit\n'))
  await terminal.wait()
  assert.match(shown, new RegExp(`${pid} 17 91`))

  const used = async () => (await box.getMetrics()).at(-1).memUsed
  const before = await used()
  // dd holds its block while nothing reads the pipe.
  await box.commands.run('dd if=/dev/zero bs=100M | sleep 1000', { background: true, timeoutMs: 0 })
  await eventually(async () => (await used()) > before + 50e6, 'the memory to be counted')
  const [fork] = await box.fork()
  t.after(() => fork.kill())
  assert.equal(await fork.files.read('note'), 'text')
})

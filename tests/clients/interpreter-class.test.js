// What the runtime class can affect: pipes, signals, freezing and the kernel's death.
import assert from 'node:assert/strict'
import { after, test } from 'node:test'

import { CodeSandbox } from './sdk.js'
import { DEADLINE_MS } from './support.js'

const patient = { requestTimeoutMs: DEADLINE_MS }
const sandbox = await CodeSandbox.create(process.env.TEMPLATE, patient)
after(() => sandbox.kill())
const run = (code, options) => sandbox.runCode(code, { timeoutMs: DEADLINE_MS, ...options })

test('a cell has state, output and a value of many frames', async () => {
  const first = await run('x = 6\n!echo out; echo err >&2\nprint("end")\n"é" * 9000')
  assert.equal(first.logs.stdout.join(''), 'out\nend\n')
  assert.equal(first.logs.stderr.join(''), 'err\n')
  assert.equal(first.text, 'é'.repeat(9000))
  assert.equal((await run('x * 7')).text, '42')
})

test('a dropped request interrupts the cell and keeps the state', async () => {
  await assert.rejects(run('import time\ntime.sleep(9999)', { timeoutMs: 1500 }), /timed out/)
  const next = await run('x')
  assert.deepEqual([next.text, next.error, next.logs.stderr], ['6', undefined, []])
})

test('a pause keeps the state', async () => {
  await sandbox.pause()
  await sandbox.connect(patient)
  assert.equal((await run('x')).text, '6')
})

test('a kernel that dies says so, and the next starts afresh', async () => {
  const died = await run('import os\nprint("last words")\nos._exit(3)')
  assert.deepEqual(died.logs.stdout, ['last words\n'])
  assert.equal(died.error.name, 'KernelDied')
  assert.match(died.error.value, /status 3/)
  const next = await run('x')
  assert.deepEqual([next.error.name, next.executionCount, next.logs.stderr], ['NameError', 1, []])
})

// The interpreter in the image `host`, which has the machine's matplotlib and pandas.
import assert from 'node:assert/strict'
import { test } from 'node:test'

import { CodeSandbox } from './sdk.js'
import { DEADLINE_MS } from './support.js'

async function runner(t, template, options) {
  const sandbox = await CodeSandbox.create(template, options)
  t.after(() => sandbox.kill())
  // After a refusal the SDK leaves its request timer running, and Node would wait for it.
  return (code) => sandbox.runCode(code, { timeoutMs: DEADLINE_MS, requestTimeoutMs: 0 })
}

const isPng = (result) => Buffer.from(result.png ?? '', 'base64').includes('PNG\r\n')

test('figures and tables come as results', async (t) => {
  const run = await runner(t, 'host')
  const figures = async (code) => {
    const { results, error } = await run(code)
    assert.equal(error, undefined, error?.traceback)
    return results.map((result) => (isPng(result) ? 'png' : result.text))
  }
  const first = 'import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()\ndisplay("after")'
  assert.deepEqual(await figures(first), ['png', 'after'])
  assert.deepEqual(await figures('plt.plot([1]); plt.figure(); plt.bar(1, 2);'), ['png', 'png'])
  assert.deepEqual(await figures('figure, _ = plt.subplots(); figure'), ['png'])
  assert.deepEqual(await figures('1'), ['1'])

  const [table] = (
    await run(`
      import pandas as pd
      pd.DataFrame({"n": [1, 2], "x": [0.5, None], "day": pd.to_datetime(["2020-01-02", None])})`)
  ).results
  assert.deepEqual(table.data, { n: [1, 2], x: [0.5, null], day: ['2020-01-02T00:00:00', null] })
  assert.match(table.html, /<table/)
  assert.match(table.text, /0\.5/)
})

test('each execution has max_log to itself', async (t) => {
  const run = await runner(t, 'small')
  for (const code of ['print("x" * 10**6)', 'display("x" * 10**6)']) {
    const { logs, results, error } = await run(`${code}\n1 / 0`)
    assert.ok(logs.stdout.join('').length <= 65536)
    assert.deepEqual([results, error.name], [[], 'ZeroDivisionError'])
    assert.match(logs.stderr.join(''), /passed max_log/)
  }
  const { logs } = await run('print("x" * 60000)')
  assert.deepEqual([logs.stdout.join('').length, logs.stderr], [60001, []])
})

test('a kernel that runs out of memory says so, and the sandbox goes on', async (t) => {
  const run = await runner(t, 'small')
  const { error } = await run('hog = b"x" * (256 << 20)')
  assert.equal(error.name, 'KernelDied')
  assert.match(error.value, /out of memory/)
  assert.equal((await run('1 + 1')).text, '2')
})

test('an image without python3 is named as the cause', async (t) => {
  const run = await runner(t, 'host', { envs: { PATH: '/nowhere' } })
  await assert.rejects(run('1'), /needs python3/)
})

// runCode and contexts, in an image that has nothing for them but python3.
import assert from 'node:assert/strict'
import { after, test } from 'node:test'

import { CodeSandbox, NotFoundError, TimeoutError } from './sdk.js'
import { eventually } from './support.js'

const sandbox = await CodeSandbox.create({ envs: { KEPT: 'sandbox' } })
after(() => sandbox.kill())
const run = (code, options) => sandbox.runCode(code, options)

async function value(code, options) {
  const execution = await run(code, options)
  assert.equal(execution.error, undefined, execution.error?.traceback)
  return execution.text
}

// After a refusal the SDK leaves its request timer running, and Node would wait for it.
const refused = (options, why) => assert.rejects(run('1', { requestTimeoutMs: 0, ...options }), why)

async function newContext(t, options) {
  const context = await sandbox.createCodeContext(options)
  t.after(() => sandbox.removeCodeContext(context).catch(() => {}))
  return context
}

// Gives the cell's promise once it runs. It goes on until the file `until` exists.
async function begin(box, until, options) {
  let begun = false
  const code = `import os, time\nprint()\nwhile not os.path.exists("${until}"): time.sleep(0.01)`
  const ended = box.runCode(code, { onStdout: () => (begun = true), ...options })
  ended.catch(() => {})
  await eventually(() => begun, 'the cell to print')
  return { ended }
}

function post(path, body, headers = { 'X-Access-Token': sandbox.envdAccessToken }) {
  const named = { 'E2b-Sandbox-Id': sandbox.sandboxId, 'E2b-Sandbox-Port': '49999' }
  const request = { method: 'POST', body: JSON.stringify(body), headers: { ...named, ...headers } }
  return fetch(process.env.E2B_SANDBOX_URL + path, request)
}

test('first cells that come together share one kernel and take turns', async () => {
  const all = await Promise.all([1, 2, 3].map(() => run('import os; os.getpid()')))
  assert.equal(new Set(all.map((each) => each.text)).size, 1)
  assert.deepEqual(all.map((each) => each.executionCount).sort(), [1, 2, 3])
  assert.deepEqual(await sandbox.commands.list(), [])
})

test('the last expression is the value', async () => {
  assert.equal(await value('a = 2; a + 1'), '3')
  assert.equal(await value('_ + 1'), '4')
  assert.equal(await value('"it\'s 😀\\n"'), "it's 😀\n")
  assert.equal(await value('\n    if a:\n        a = 5\n    a\n  '), '5')
  for (const code of ['', 'None', 'a = 1', 'a;', '# nothing']) {
    assert.deepEqual((await run(code)).results, [], code)
  }
})

test('values have rich formats, and display gives more results', async () => {
  const { results } = await run(`
    class Rich:
        def __repr__(self): return "rich"
        def _repr_html_(self): return "<b>"
        def _repr_png_(self): return b"\\x89PNG", {}
        def _repr_latex_(self): raise ValueError
        def _repr_mimebundle_(self, **_): return {"text/markdown": "*"}
    loop = []; loop.append(loop)
    display(Rich(), Rich, loop)
    {"a": [0.1, float("nan"), None], 2: {3}}`)
  const [rich, type, loop, main] = results
  assert.deepEqual(rich.formats(), ['html', 'markdown', 'png'])
  assert.deepEqual([rich.text, rich.html, rich.png], ['rich', '<b>', 'iVBORw=='])
  assert.deepEqual([type.formats(), loop.formats(), loop.text], [[], [], '[[...]]'])
  assert.deepEqual(main.json, { a: [0.1, null, null], 2: '{3}' })
  assert.deepEqual(results.map((each) => each.isMainResult), [false, false, false, true])
})

test('output keeps its order and its characters', async () => {
  assert.deepEqual((await run('print("a", 1)')).logs.stdout, ['a 1\n'])
  const { logs } = await run(`
    import os, subprocess, sys
    print("😀" * 100000)
    subprocess.run(["echo", "child"])
    os.write(1, b"\\xff\\x1e")
    print("error", file=sys.stderr, end="")`)
  assert.equal(logs.stdout.join(''), '😀'.repeat(100000) + '\nchild\n\ufffd\x1e')
  assert.deepEqual(logs.stderr, ['error'])
  const lines = await (await post('/execute', { code: 'print("é")', context_id: null })).text()
  assert.match(lines, /"text":"\\u00e9\\n","timestamp":\d{19}\}\n/)
})

test('errors show the cell and not the kernel, and keep the state', async () => {
  await value('def divide(n):\n    return 1 / n')
  const { error } = await run('kept = 1\ndivide(0)')
  assert.deepEqual([error.name, error.value], ['ZeroDivisionError', 'division by zero'])
  assert.match(error.traceback, /^Traceback.*\n.*line 2.*\n +divide\(0\)\n[^]*return 1 \/ n/)
  assert.doesNotMatch(error.traceback, /kernel/)
  for (const [code, name] of [
    ['kept = 2\n1 +', 'SyntaxError'],
    ['import sys; sys.exit(1)', 'SystemExit'],
    ['input()', 'EOFError'],
    ['%timeit 1', 'UsageError'],
    ['raise ValueError("x" * 10**6)', 'ValueError'],
    ['class Bad(Exception):\n  def __str__(self): raise self\nraise Bad', 'Bad'],
  ]) {
    assert.equal((await run(code)).error.name, name)
  }
  assert.equal(await value('kept'), '1')
})

test('await works at the top level, and tasks last', async () => {
  await value('import asyncio\ntask = asyncio.ensure_future(asyncio.sleep(0.01, 7))\nawait task;')
  assert.equal(await value('await task + await asyncio.sleep(0, 1)'), '8')
  assert.equal(await value('asyncio.run(asyncio.sleep(0, 9))'), '9')
  await assert.rejects(run('await asyncio.sleep(9999)', { timeoutMs: 300 }), TimeoutError)
  assert.equal(await value('await task'), '7')
})

test('only a line that is not Python goes to the shell', async () => {
  const code = 'for _ in 1, 2:\n  !echo "it\'s" \\\n$KEPT\nprint("""\n!echo""", (1\n!= 2))'
  const { logs } = await run(code)
  assert.equal(logs.stdout.join(''), "it's sandbox\nit's sandbox\n\n!echo True\n")
})

test('child processes find the cell’s functions, and take no requests', async () => {
  const pool = 'import multiprocessing as m\ndef twice(n): return 2 * n\nwith m.Pool(2) as p:'
  assert.equal(await value(`${pool}\n  doubled = p.map(twice, [1, 2])\ndoubled`), '[2, 4]')
  assert.equal(await value('import os\nchild = os.fork()\nchild and os.waitpid(child, 0)[1]'), '0')
})

test('variables last for one execution', async () => {
  const code = 'import os; os.getenv("KEPT"), os.getenv("NEW")'
  assert.equal(await value(code, { envs: { KEPT: 'cell', NEW: '1' } }), "('cell', '1')")
  assert.equal(await value(code), "('sandbox', None)")
})

test('contexts have their own state and folder', async (t) => {
  await sandbox.files.write('/tmp/own/ast.py', 'raise SystemExit')
  await sandbox.files.write('/tmp/own/mine.py', 'n = 5')
  const context = await newContext(t, { cwd: '/tmp/own', language: 'python' })
  const [usual, ...rest] = await sandbox.listCodeContexts()
  assert.deepEqual([usual.cwd, usual.language, rest], ['/home/user', 'python', [context]])
  assert.equal(await value('import os; os.getcwd()'), '/home/user')
  assert.equal(await value('from mine import n; n', { context }), '5')
  assert.equal((await run('n')).error.name, 'NameError')

  const { ended } = await begin(sandbox, '/never', { context })
  assert.equal(await value('1'), '1')
  await sandbox.restartCodeContext(context)
  assert.equal((await ended).error.name, 'ContextRestarted')
  const fresh = await run('n', { context })
  assert.deepEqual([fresh.error.name, fresh.logs.stderr], ['NameError', []])

  const pid = await value('import os; os.getpid()', { context })
  await sandbox.removeCodeContext(context)
  await refused({ context }, NotFoundError)
  await eventually(async () => !(await sandbox.files.exists(`/proc/${pid}`)), 'the kernel to go')
})

test('a cell that is dropped while it waits never runs', async () => {
  const { ended } = await begin(sandbox, '/tmp/go')
  await assert.rejects(run('ran = True', { timeoutMs: 100 }), TimeoutError)
  await sandbox.commands.run('touch /tmp/go')
  assert.equal((await ended).error, undefined)
  assert.equal(await value('"ran" in dir()'), 'False')
})

test('a kernel that died between cells is reported by the next', async (t) => {
  const context = await newContext(t)
  const pid = await value('import os; os.getpid()', { context })
  await sandbox.commands.run(`kill -9 ${pid}; while [ -e /proc/${pid} ]; do sleep 0.01; done`)
  const next = await run('1', { context })
  assert.match(next.error?.value ?? next.logs.stderr.join(''), /kernel (had died|was killed)/)
  assert.equal(await value('2', { context }), '2')
})

test('what cannot be done is refused by name', async (t) => {
  await refused({ language: 'javascript' }, /400.*'javascript' is not supported/)
  await assert.rejects(sandbox.createCodeContext({ language: 'r' }), /'r' is not supported/)
  await refused({ envs: { 'A=B': '1' } }, /400.*A=B/)
  await refused({ context: await newContext(t, { cwd: '/absent' }) }, /absent/)
  assert.equal((await post('/execute', { code: '1' }, {})).status, 401)
  for (const body of [[], {}, { code: 1 }, { code: '', env_vars: { A: 1 } }]) {
    assert.equal((await post('/execute', body)).status, 400)
  }
  assert.equal((await post('/execute', { code: ' '.repeat(5 << 20) })).status, 413)
  assert.equal(await value(`len("${'x'.repeat(3 << 20)}")`), String(3 << 20))
  while ((await sandbox.listCodeContexts()).length < 16) await newContext(t)
  await assert.rejects(sandbox.createCodeContext(), /at most 16/)
})

test('a pause interrupts the running cell, and only a reboot loses the state', async (t) => {
  const box = await CodeSandbox.create()
  t.after(() => box.kill())
  await box.runCode('x = 1')
  const { ended } = await begin(box, '/never')
  await box.pause()
  await assert.rejects(ended)
  await box.connect()
  assert.equal((await box.runCode('x')).text, '1')
  await box.pause({ keepMemory: false })
  await box.connect()
  const fresh = await box.runCode('x')
  assert.equal(fresh.error.name, 'NameError')
  assert.match(fresh.logs.stderr.join(''), /kernel had died/)
})

test('a sandbox that is killed under a cell is reported as that', async () => {
  const doomed = await CodeSandbox.create()
  const { ended } = await begin(doomed, '/never')
  await doomed.kill()
  await assert.rejects(ended, TimeoutError)
})

import assert from 'node:assert/strict'
import { test } from 'node:test'

import { AuthenticationError, Sandbox, SandboxNotFoundError, Template, Volume } from '../sdk.js'
import { eventually } from '../support.js'
import { NEWEST_SDK, NOT_RUNNING, create, output, unique } from './fixtures.js'

const bootId = (box) => output(box, 'cat /proc/sys/kernel/random/boot_id')
const stateOf = async (box) => (await box.getInfo()).state
const lifeOf = async (box) => (await box.getInfo()).endAt.getTime()

async function listed(options) {
  const pages = []
  for (const list = Sandbox.list(options); list.hasNext; ) {
    pages.push((await list.nextItems()).map((each) => each.sandboxId))
  }
  return pages
}

test('a sandbox is described until it is killed', async (t) => {
  const box = await create(t, { metadata: { a: 'b' }, timeoutMs: 900_000 })
  const info = await box.getInfo()
  assert.deepEqual([info.templateId, info.state, info.metadata, info.cpuCount, info.memoryMB],
    ['base', 'running', { a: 'b' }, 1, 1024])
  assert.ok(info.endAt - info.startedAt >= 899_000)
  assert.equal(box.getHost(80), `80-${box.sandboxId}.localhost:${new URL(
    process.env.E2B_API_URL).port}`)
  assert.equal(await box.isRunning(), true)

  assert.equal(await box.kill(), true)
  assert.equal(await box.kill(), false)
  assert.equal(await box.isRunning(), false)
  for (const method of ['getInfo', 'connect', 'pause', 'getMetrics', 'createSnapshot', 'fork']) {
    await assert.rejects(box[method](), SandboxNotFoundError, method)
  }
})

test('only its own tenant finds a sandbox', async (t) => {
  const box = await create(t)
  const apiKey = process.env.OTHER_KEY
  await assert.rejects(Sandbox.connect(box.sandboxId, { apiKey }), SandboxNotFoundError)
  assert.equal(await Sandbox.kill(box.sandboxId, { apiKey }), false)
  assert.deepEqual(await listed({ apiKey }), [[]])
  await assert.rejects(box.getInfo({ apiKey: `e2b_${'1'.repeat(40)}` }), AuthenticationError)
  assert.equal(await output(await Sandbox.connect(box.sandboxId), 'echo here'), 'here\n')
})

test('connecting only lengthens a life, and setTimeout can end it', async (t) => {
  const box = await create(t, { timeoutMs: 600_000 })
  const first = await lifeOf(box)
  await box.connect({ timeoutMs: 1000 })
  assert.equal(await lifeOf(box), first)
  await box.connect({ timeoutMs: 1_200_000 })
  assert.ok((await lifeOf(box)) > first)
  await box.setTimeout(1000)
  await eventually(async () => !(await box.isRunning()), 'the deadline')
  await eventually(() => box.getInfo().then(() => false, () => true), 'it to be forgotten')
})

test('lists are filtered and paged', async (t) => {
  const metadata = { 'k &=%+/é': `${unique()} &=%41+/☃` }
  const ids = []
  for (const template of ['base', 'container', 'base']) {
    ids.unshift((await create(t, { template, metadata })).sandboxId)
  }
  await create(t, { metadata: { 'k &=%+/é': 'other' } })
  await Sandbox.pause(ids[1])
  assert.deepEqual(await listed({ query: { metadata } }), [ids])
  assert.deepEqual(await listed({ query: { metadata }, limit: 1 }), ids.map((id) => [id]))
  assert.deepEqual(await listed({ query: { metadata, state: ['paused'] } }), [[ids[1]]])
  assert.deepEqual(await listed({ query: { metadata, state: ['running'] } }), [[ids[0], ids[2]]])

  await t.test('by template and age', NEWEST_SDK, async () => {
    assert.deepEqual(await listed({ query: { metadata, template: 'container' } }), [[ids[1]]])
    assert.deepEqual(await listed({ query: { metadata }, order: 'asc', limit: 2 }),
      [[ids[2], ids[1]], [ids[0]]])
    const startedAfter = (await Sandbox.getInfo(ids[1])).startedAt
    assert.deepEqual(await listed({ query: { metadata, startedAfter } }), [[ids[0], ids[1]]])
  })
})

test('a pause cuts streams and keeps processes', async (t) => {
  const box = await create(t)
  const handle = await box.commands.run('cat', { background: true, stdin: true })
  assert.equal(await box.pause(), true)
  assert.equal(await box.pause(), false)
  await assert.rejects(handle.wait())
  assert.deepEqual([await box.isRunning(), await stateOf(box)], [false, 'paused'])
  await assert.rejects(box.files.read('/etc/passwd'), NOT_RUNNING)

  await box.connect()
  const again = await box.commands.connect(handle.pid)
  await again.sendStdin('still here')
  await again.closeStdin()
  assert.equal((await again.wait()).stdout, 'still here')
})

test('a reboot keeps only files and variables', async (t) => {
  const box = await create(t, { envs: { KEPT: 'yes' } })
  await box.files.write('kept', 'file')
  const reboots = [() => box.pause({ keepMemory: false }).then(() => box.connect())]
  if (!NEWEST_SDK.skip) {
    reboots.push(() => box.pause().then(() => box.connect({ onResume: 'reboot' })))
  }
  for (const reboot of reboots) {
    await box.commands.run('sleep 7000', { background: true })
    const before = await bootId(box)
    await reboot()
    assert.deepEqual(await box.commands.list(), [])
    assert.equal(await output(box, 'echo $KEPT; cat kept'), 'yes\nfile')
    assert.notEqual(await bootId(box), before)
  }
})

test('the deadline can pause, and traffic then resumes only if asked to', async (t) => {
  const make = (autoResume) => create(t, { lifecycle: { onTimeout: 'pause', autoResume } })
  const [waking, sleeping] = [await make(true), await make(false)]
  assert.deepEqual((await waking.getInfo()).lifecycle, { onTimeout: 'pause', autoResume: true })
  for (const box of [waking, sleeping]) await box.setTimeout(1000)
  for (const box of [waking, sleeping]) {
    await eventually(async () => (await stateOf(box)) === 'paused', 'the deadline')
  }
  assert.equal(await output(waking, 'echo awake'), 'awake\n')
  await assert.rejects(sleeping.commands.run('true'), NOT_RUNNING)
  await sleeping.connect()
  assert.equal(await output(sleeping, 'echo awake'), 'awake\n')
})

test('forks copy the files, and have tokens of their own', async (t) => {
  const box = await create(t, { envs: { FROM: 'parent' }, metadata: { a: 'b' } })
  await box.files.write('state', 'shared')
  const forks = await box.fork({ count: 2 })
  t.after(() => Promise.all(forks.map((fork) => fork.kill())))
  await forks[0].files.write('state', 'changed')
  for (const each of [box, forks[1]]) {
    assert.equal(await output(each, 'echo $FROM; cat state'), 'parent\nshared')
  }
  assert.deepEqual((await forks[0].getInfo()).metadata, { a: 'b' })
  assert.equal(new Set([box, ...forks].map((each) => each.trafficAccessToken)).size, 3)
})

test('a snapshot is a template of its tenant, by id or name', async (t) => {
  const box = await create(t, { envs: { A: 'old', B: 'old' } })
  const name = unique()
  await box.files.write('state', 'first')
  const first = await box.createSnapshot({ name })
  await box.files.write('state', 'second')
  const second = await box.createSnapshot({ name })
  assert.deepEqual(await box.listSnapshots().nextItems(), [second, { ...first, names: [] }])
  assert.deepEqual(await Sandbox.listSnapshots({ name }).nextItems(), [second])
  await box.kill()

  const byId = await create(t, { template: first.snapshotId, envs: { B: 'new' } })
  assert.equal(await output(byId, 'echo $A $B; cat state'), 'old new\nfirst')
  assert.equal(await (await create(t, { template: name })).files.read('state'), 'second')
  const apiKey = process.env.OTHER_KEY
  await assert.rejects(Sandbox.create(first.snapshotId, { apiKey }), /404/)
  assert.equal(await Sandbox.deleteSnapshot(first.snapshotId, { apiKey }), false)

  assert.equal(await Sandbox.deleteSnapshot(first.snapshotId), true)
  assert.equal(await Sandbox.deleteSnapshot(first.snapshotId), false)
  assert.equal(await Sandbox.deleteSnapshot(name), true)
  assert.equal(await byId.files.read('state'), 'first')
})

test('metrics follow what the sandbox uses', async (t) => {
  const box = await create(t)
  const [idle] = await box.getMetrics()
  assert.deepEqual([idle.cpuCount, idle.memTotal, idle.diskTotal], [1, 2 ** 30, 2 ** 31])
  await box.commands.run('head -c 30M /dev/urandom >big; sync big')
  await box.commands.run(`python3 -c 'x = b"1" * 60_000_000\nwhile 1: pass'`, { background: true })
  await eventually(async () => {
    const now = (await box.getMetrics()).at(-1)
    return now.memUsed > 50e6 && now.diskUsed > idle.diskUsed + 25e6 && now.cpuUsedPct > 1
  }, 'the metrics to rise')
  assert.deepEqual(await box.getMetrics({ end: new Date(idle.timestamp - 60_000) }), [])
})

test('a repeated creation gives the same sandbox', NEWEST_SDK, async (t) => {
  const idempotencyKey = unique()
  const box = await create(t, { idempotencyKey })
  assert.equal((await create(t, { idempotencyKey })).sandboxId, box.sandboxId)
  await assert.rejects(create(t, { idempotencyKey, envs: { A: 'b' } }), /another request/)
})

test('templates are found, and the interpreter falls back', async (t) => {
  assert.equal(await Template.exists('base'), true)
  assert.equal(await Template.exists('absent'), false)
  await assert.rejects(Sandbox.create('absent'), /404: the template 'absent'/)
  const box = await create(t, { template: 'code-interpreter-v1' })
  assert.equal(await output(box, 'python3 -c "print(6 * 7)"'), '42\n')
})

test('what is unsupported says so', async (t) => {
  await assert.rejects(Volume.create('data'), /not supported/)
  await assert.rejects(Template.build(Template().fromImage('base'), 'built'), /not supported/)
  await assert.rejects(create(t, { volumeMounts: { '/data': 'data' } }), /volumeMounts.*not supp/)
  await assert.rejects(create(t, { mcp: { search: {} } }), /mcp.*not supported/)
  const rules = { 'example.test': [{ transform: { headers: { A: 'b' } } }] }
  await assert.rejects(create(t, { network: { rules } }), /network.rules.*not supported/)
  await t.test('a snapshot of memory', NEWEST_SDK, async (t) => {
    await assert.rejects((await create(t)).createSnapshot({ mode: 'full' }), /not supported/)
  })
})

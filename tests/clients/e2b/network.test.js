import assert from 'node:assert/strict'
import { test } from 'node:test'

import { ALL_TRAFFIC, Sandbox } from '../sdk.js'
import { create, output } from './fixtures.js'

// Decoys on the host's loopback. The tenant's list has the first two.
const [FIRST, SECOND, UNLISTED] = process.env.DECOYS.split(' ')
const hostOf = (decoy) => decoy.split(':')[0]

async function reached(box) {
  const script = `for decoy in ${process.env.DECOYS}; do
    if curl -fsm 60 --noproxy '' -o /dev/null http://$decoy/; then echo $decoy; fi; done`
  return (await output(box, script)).split('\n').filter(Boolean)
}

test("rules narrow the tenant's list, and never widen it", async (t) => {
  const box = await create(t)
  assert.deepEqual(await reached(box), [FIRST, SECOND])
  const network = { allowOut: [hostOf(FIRST)], denyOut: [ALL_TRAFFIC] }
  await box.updateNetwork(network)
  assert.deepEqual(await reached(box), [FIRST])

  await assert.rejects(box.updateNetwork({ allowOut: [UNLISTED] }), new RegExp(`403.*${UNLISTED}`))
  await assert.rejects(box.updateNetwork({ allowOut: ['127.0.0.0/8'] }), /127.0.0.0\/8.*range/)
  assert.deepEqual(await reached(box), [FIRST])
  const { allowOut, denyOut } = (await box.getInfo()).network
  assert.deepEqual({ allowOut, denyOut }, network)

  await box.updateNetwork({ denyOut: [hostOf(FIRST)] })
  assert.deepEqual(await reached(box), [SECOND])
  await box.updateNetwork({})
  assert.deepEqual(await reached(box), [FIRST, SECOND])
})

test('rules hold from the start, through a reboot and in a fork', async (t) => {
  const box = await create(t, { allowInternetAccess: false })
  assert.deepEqual(await reached(box), [])
  await box.pause({ keepMemory: false })
  await box.connect()
  assert.deepEqual(await reached(box), [])
  const [fork] = await box.fork()
  t.after(() => fork.kill())
  assert.deepEqual(await reached(fork), [])
  await fork.updateNetwork({})
  assert.deepEqual(await reached(fork), [FIRST, SECOND])
})

test('a creation with a refused rule leaves no sandbox', async (t) => {
  await assert.rejects(create(t, { network: { allowOut: [UNLISTED] } }), /403/)
  assert.deepEqual(await Sandbox.list().nextItems(), [])
})

import assert from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'

// Nothing that works comes near it, even in an emulated machine on a busy host.
export const DEADLINE_MS = 120_000

// Polls until `probe` gives something true, and gives that.
export async function eventually(probe, what) {
  const end = Date.now() + DEADLINE_MS
  for (;;) {
    const value = await probe()
    if (value) return value
    assert.ok(Date.now() < end, `gave up waiting for ${what}`)
    await sleep(20)
  }
}

import { randomUUID } from 'node:crypto'
import { after, before } from 'node:test'

import { Sandbox } from '../sdk.js'

export const TEMPLATE = process.env.TEMPLATE ?? 'base'
// Node 20 gets an older SDK.
export const NEWEST_SDK = { skip: parseInt(process.versions.node) < 22 && 'needs Node 22' }
export const NOT_RUNNING = /was not found|not running anymore/

// A sandbox that ends with the test.
export async function create(t, options = {}) {
  const sandbox = await Sandbox.create({ template: TEMPLATE, ...options })
  t.after(() => sandbox.kill())
  return sandbox
}

// Calls `take` with one sandbox for all the tests of a file.
export function share(take, options = {}) {
  let sandbox
  before(async () => take((sandbox = await Sandbox.create(TEMPLATE, options))))
  after(() => sandbox.kill())
}

export async function output(sandbox, script, options) {
  return (await sandbox.commands.run(script, options)).stdout
}

export const unique = () => `u${randomUUID()}`
export const bytes = (text) => new TextEncoder().encode(text)

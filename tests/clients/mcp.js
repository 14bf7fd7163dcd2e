// Starts `bulkhead mcp` under the SDK's client, and takes its results apart.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import path from 'node:path'

import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'

import { DEADLINE_MS } from './support.js'

const { BULKHEAD, BULKHEAD_STATE, FOLDER } = process.env
assert.ok(BULKHEAD && BULKHEAD_STATE && FOLDER, 'run this through tests/e2e/clients/test_mcp.py')

// The operator's view.
export function cli(...words) {
  return execFileSync(BULKHEAD, words, { encoding: 'utf8' }).trim()
}

export function sessionIds() {
  return JSON.parse(cli('session', 'list', '--json')).sessions.map((session) => session.id)
}

// A new host folder that holds these files.
export function folderWith(files = {}) {
  const folder = fs.mkdtempSync(path.join(FOLDER, 'host-'))
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true })
    fs.writeFileSync(path.join(folder, name), text)
  }
  return folder
}

// `said` is all that stands outside the blocks, and each block is a field.
function takeApart({ content: [{ text }], isError }) {
  const parts = { text, isError }
  const block = /^<(untrusted-[0-9a-f]{16}) name="(\w+)" bytes="\d+">\n(.*?)^<\/\1>\n/gms
  parts.said = text.replace(block, (whole, marker, name, body) => {
    Object.assign(parts, { marker, [name]: body })
    return ''
  })
  return parts
}

// The server ends with the test.
export async function serve(t, ...flags) {
  const args = ['mcp', ...flags]
  const transport = new StdioClientTransport({ command: BULKHEAD, args, env: { BULKHEAD_STATE } })
  const client = new Client({ name: 'test', version: '1' })
  await client.connect(transport)
  t.after(() => client.close())

  const call = async (name, given, options) => {
    const patient = { timeout: DEADLINE_MS, ...options }
    return takeApart(await client.callTool({ name, arguments: given }, undefined, patient))
  }
  const ok = async (name, given) => {
    const result = await call(name, given)
    assert.equal(result.isError, false, result.text)
    return result
  }
  const refused = async (name, given, why) => {
    const result = await call(name, given)
    assert.ok(result.isError, result.text)
    assert.match(result.error, why)
  }
  const create = async (given = {}) =>
    (await ok('create_session', given)).said.match(/^session: (\S+)$/m)[1]
  return { client, transport, call, ok, refused, create }
}

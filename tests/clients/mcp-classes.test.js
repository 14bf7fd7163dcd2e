// What `bulkhead mcp` does in the class RUNTIME.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { test } from 'node:test'

import { cli, folderWith, serve } from './mcp.js'

const { RUNTIME } = process.env

test('a session is edited as a plain user, and its patch applies', async (t) => {
  const folder = folderWith({ 'project/a.txt': 'one\n' })
  const mcp = await serve(t, '--runtime', RUNTIME, '--image', 'base', '--write', folder)
  const session = await mcp.create({ input: 'project' })
  assert.equal(JSON.parse(cli('session', 'show', session, '--json')).runtime, RUNTIME)

  await mcp.ok('write_file', { session, path: 'b.txt', content: 'two\n' })
  const ran = await mcp.ok('exec', { session, command: 'cat b.txt >>a.txt; id -u; ! sudo id -u' })
  assert.equal(ran.stdout, '1000\n')

  await mcp.ok('diff', { session, save_patch: 'edits.patch' })
  execFileSync('git', ['apply', '../edits.patch'], {
    cwd: `${folder}/project`,
    env: { GIT_CEILING_DIRECTORIES: folder },
  })
  assert.equal(fs.readFileSync(`${folder}/project/a.txt`, 'utf8'), 'one\ntwo\n')
})

// getHost and the headers that name a port. Every request goes to the daemon's loopback address.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import http from 'node:http'
import { test } from 'node:test'

import { Sandbox } from './sdk.js'
import { eventually } from './support.js'

const TRAFFIC_TOKEN = 'E2B-Traffic-Access-Token'

async function serving(t, network) {
  const sandbox = await Sandbox.create('container', { network })
  t.after(() => sandbox.kill())
  await sandbox.files.write('server.py', readFileSync(process.env.PORT_SERVER, 'utf8'))
  const server = await sandbox.commands.run('python3 server.py 8000', { background: true })
  await eventually(() => server.stdout.includes('listening'), 'the server')
  await server.disconnect()
  return sandbox
}

function get(headers, path = '/') {
  return new Promise((resolve, reject) => {
    const request = http.get(process.env.E2B_SANDBOX_URL, { path, headers, agent: false })
    request.on('error', reject)
    request.on('upgrade', (response, socket, early) => resolve({ response, socket, early }))
    request.on('response', async (response) => {
      const body = JSON.parse(Buffer.concat(await response.toArray()))
      resolve({ status: response.statusCode, headers: response.headers, body })
    })
  })
}

test('by default, whoever knows the host reaches the port', async (t) => {
  const sandbox = await serving(t)
  const host = sandbox.getHost(8000)
  const own = { authorization: 'Bearer mine', cookie: 'mine', 'x-api-key': 'mine' }
  const answer = await get({ host, ...own }, '/v1/jobs/%zz?a=%41')
  assert.equal(answer.body.target, '/v1/jobs/%zz?a=%41')
  assert.deepEqual(answer.body.headers, { host, ...own, connection: 'close' })
  assert.deepEqual(answer.headers['set-cookie'], ['a=b'])
  assert.equal(answer.headers['content-security-policy'], undefined)

  const closed = await get({ host: sandbox.getHost(8001) })
  assert.equal(closed.status, 502)
  assert.match(closed.body.message, /port 8001 .* not open/)
  await sandbox.kill()
  const gone = await get({ host })
  assert.equal(gone.status, 502)
  assert.match(gone.body.message, /was not found/)
})

test('without public traffic it takes the token, and no secret goes in', async (t) => {
  const sandbox = await serving(t, { allowPublicTraffic: false })
  const host = sandbox.getHost(8000)
  assert.equal((await get({ host })).status, 403)
  assert.equal((await get({ host, [TRAFFIC_TOKEN]: 'wrong' })).status, 403)
  const answer = await get({
    host,
    [TRAFFIC_TOKEN]: sandbox.trafficAccessToken,
    'X-Access-Token': sandbox.envdAccessToken,
    'X-API-Key': process.env.E2B_API_KEY,
    Authorization: `Bearer ${process.env.E2B_API_KEY}`,
  })
  assert.deepEqual(answer.body.headers, { host, connection: 'close' })
})

test('maskRequestHost names the host that the server sees', async (t) => {
  const sandbox = await serving(t, { maskRequestHost: 'app.test:${PORT}' })
  const { headers } = (await get({ host: sandbox.getHost(8000) })).body
  assert.equal(headers.host, 'app.test:8000')
  assert.equal(headers['x-forwarded-host'], sandbox.getHost(8000))
})

test("headers reach a port with the token, under the rules of the API's origin", async (t) => {
  const sandbox = await serving(t)
  const named = { 'E2b-Sandbox-Id': sandbox.sandboxId, 'E2b-Sandbox-Port': '8000' }
  assert.equal((await get(named)).status, 403)
  const answer = await get({ ...named, [TRAFFIC_TOKEN]: sandbox.trafficAccessToken, cookie: 'a' })
  assert.deepEqual(answer.body.headers, { host: 'localhost:8000', connection: 'close' })
  assert.equal(answer.headers['set-cookie'], undefined)
  assert.match(answer.headers['content-security-policy'], /^sandbox;/)
})

test('a WebSocket works until the sandbox pauses', async (t) => {
  const sandbox = await serving(t)
  const asked = { connection: 'Upgrade', upgrade: 'websocket', 'sec-websocket-key': 'a2V5' }
  const { socket, early } = await get({ host: sandbox.getHost(8000), ...asked }, '/socket')
  let received = early.toString('latin1')
  socket.on('data', (bytes) => (received += bytes.toString('latin1')))
  socket.write(Buffer.from('\x81\x82\0\0\0\0ok', 'latin1'))
  await eventually(() => received === '\x81\x02hi\x81\x02OK', 'the echo')
  await sandbox.pause()
  await eventually(() => socket.readableEnded || socket.destroyed, 'the end')
  socket.destroy()
})

// The E2B SDKs call the hosted service unless they are told otherwise.
for (const name of ['E2B_API_URL', 'E2B_SANDBOX_URL']) {
  if (!/^http:\/\/127\.0\.0\.1:\d+$/.test(process.env[name] ?? '')) {
    throw new Error(`${name} must be http://127.0.0.1:PORT: run these through tests/e2e/clients`)
  }
}

// The only way in which tests reach the E2B SDKs. The check is evaluated before they load.
import './loopback.js'

export * from 'e2b'
export { Sandbox as CodeSandbox } from '@e2b/code-interpreter'

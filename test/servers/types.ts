import type { IncomingHttpHeaders } from "node:http"

export type Json = Record<string, unknown>

export interface Message {
  readonly role: "user" | "assistant" | "tool"
  readonly text: string
}

/** A request as the model would read it, so nothing from before a native compaction block. */
export interface View {
  readonly system: string
  readonly tools: ReadonlyArray<string>
  /** One entry for each text and each tool result. */
  readonly messages: ReadonlyArray<Message>
  /** The input by the server's own count, cached or not. */
  readonly tokens: number
  readonly images: number
  /** How many thinking blocks or reasoning items came back and were accepted. */
  readonly reasoning: number
}

export interface Incoming<Body = Json> {
  /** Position in `server.requests`. */
  readonly index: number
  /** Without the query. */
  readonly path: string
  readonly headers: IncomingHttpHeaders
  readonly body: Body
  readonly stream: boolean
}

export interface RequestInfo extends Incoming, View {
  readonly last: Message | undefined
}

export interface Reply {
  /** An empty string gives a block with a signature and no text, as providers do when they hide it. */
  readonly reasoning?: string | undefined
  readonly text?: string | undefined
  readonly calls?: ReadonlyArray<{ readonly name: string; readonly params?: Json; readonly id?: string }> | undefined
  /** The answer to a request for structured output. */
  readonly object?: Json | undefined
  /** The default follows from `calls`. */
  readonly finish?: "length" | "content-filter" | "context-window" | undefined
  /** A body, or the text of an event stream, to send as it is. Its signatures and items are accepted back. */
  readonly raw?: string | Json | undefined
  /** The status of `raw`. */
  readonly status?: number | undefined
}

/**
 * `cut` drops the socket, `end` closes the stream cleanly but early, `error` sends an in-band error, and
 * `failed` sends `response.failed` (an in-band error on other APIs). Without streaming, `cut` and `end` send
 * half the body and the others a 500, except that `failed` on Responses is a 200 that says so.
 */
export interface StreamFault {
  readonly kind: "cut" | "end" | "error" | "failed"
  /** `before-call` by default. In a reply with no call, both call positions follow the text. */
  readonly at?: "start" | "mid-text" | "before-call" | "after-call"
}

export type Fault = 429 | 500 | StreamFault

export interface Options {
  /** Input tokens allowed; 200,000 by default. */
  readonly window?: number
  readonly reply?: (request: RequestInfo) => Reply | string | Promise<Reply | string>
  /** Asked only about valid requests, so a fault never hides a malformed one. */
  readonly fault?: (request: RequestInfo) => Fault | undefined
  /** Multiplies the count of all text, to stand for a denser or sparser tokenizer. */
  readonly tokenScale?: number
  /** Keeps only this many of the latest bodies, to bound the memory of a long run. */
  readonly keepBodies?: number
}

/** What a reply billed, in the same terms for every provider: `input` includes the cache. */
export interface Usage {
  readonly input: number
  readonly output: number
  readonly cacheRead: number
  readonly cacheWrite: number
}

export interface Recorded extends Incoming {
  readonly bytes: number
  readonly outcome: "pending" | "ok" | "malformed" | "overflow" | "fault"
  readonly status?: number
  /** The message of a refusal. */
  readonly reason?: string
  readonly fault?: Fault
  /** This and the next two are as in `View`, and 0 for a malformed request. */
  readonly tokens: number
  readonly images: number
  readonly reasoning: number
  readonly reply?: Reply
  readonly usage?: Usage
  /** The native compaction block or item in the response. */
  readonly compaction?: Json | undefined
}

export interface Server {
  /** The `apiUrl` to give a client. */
  readonly url: string
  readonly requests: ReadonlyArray<Recorded>
  /** The reason for every malformed request so far. */
  readonly malformed: () => Array<string>
  /** Rejects if a script threw, since the client saw only a 500. */
  readonly close: () => Promise<void>
}

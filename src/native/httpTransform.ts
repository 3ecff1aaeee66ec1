/** Edits a stock client's requests and responses as they pass over HTTP, since the clients know nothing of compaction. */
import * as HttpBody from "@effect/platform/HttpBody"
import * as HttpClient from "@effect/platform/HttpClient"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import * as HttpClientResponse from "@effect/platform/HttpClientResponse"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { type Json, parse } from "../internal/base/json.js"
import { Exchange, type Handed, type Piece } from "../internal/providers/blocksForTransform.js"
import type { NativeProvider } from "../internal/providers/nativeBlocks.js"
import { Summarizing } from "../internal/summary/service.js"
import { sendPrepared } from "../internal/upstream/httpClient.js"
import { CompactCall } from "./onDemandStrategy.js"
import { editEvents, type EventEditor } from "./serverSentEvents.js"

/** What the `transformClient` option of a provider's client layer takes. */
export type TransformClient = (client: HttpClient.HttpClient) => HttpClient.HttpClient

type Request = HttpClientRequest.HttpClientRequest
type Response = HttpClientResponse.HttpClientResponse

/** What becomes of one request and of its response. */
interface Rewrite {
  readonly request: Request
  readonly body: Json
  readonly response: (body: Json) => Json
  readonly events: () => EventEditor
}

/** A request as the client wrote it, with what the library knows of it. */
interface Outgoing {
  readonly request: Request
  readonly body: Json
  readonly handed: Handed
  /** Set if the request is to ask for a compaction in place of a reply. */
  readonly compact: CompactCall | undefined
}

interface Dialect {
  readonly provider: NativeProvider
  /** How the path of the one endpoint to rewrite ends. */
  readonly endpoint: string
  readonly piecesOf: (body: Json) => ReadonlyArray<Piece>
  readonly rewrite: (outgoing: Outgoing) => Rewrite
}

const JSON_TYPE = "application/json"

const bodyTextOf = ({ body }: Request): string | undefined => {
  if (body._tag === "Uint8Array") return new TextDecoder().decode(body.body)
  return body._tag === "Raw" && typeof body.body === "string" ? body.body : undefined
}

const respond = ({ headers: original, request, status }: Response, body: Json): Response => {
  const { "content-encoding": _, "content-length": __, ...kept } = original
  const headers = Object.entries({ ...kept, "content-type": JSON_TYPE })
  return HttpClientResponse.fromWeb(request, new Response(JSON.stringify(body), { status, headers }))
}

const editResponse = (response: Response, rewrite: Rewrite) => {
  if (response.status !== 200) return Effect.succeed(response)
  if (rewrite.body.stream === true) {
    // Not a new response, so that a broken connection and an interruption act as they do on the client's own.
    const stream = { get: () => editEvents(response.stream, rewrite.events) }
    return Effect.succeed<Response>(Object.create(response, { stream }))
  }
  return Effect.map(response.text, (text) => {
    const body = parse(text)
    return body === undefined ? response : respond(response, rewrite.response(body))
  })
}

export const makeTransform =
  ({ endpoint, piecesOf, provider, rewrite }: Dialect): TransformClient =>
  (client) =>
    HttpClient.transform(client, (unchanged, request) => {
      const content = request.method === "POST" && request.url.split("?")[0]!.endsWith(endpoint) && bodyTextOf(request)
      if (!content) return unchanged
      return Effect.gen(function* () {
        const context = yield* Effect.context<never>()
        const body = parse(content)
        const call = Context.get(context, CompactCall)
        const compact = call?.provider === provider ? call : undefined
        // A request for an ordinary summary is no conversation, and must not be compacted.
        if (body === undefined || (compact === undefined && Context.get(context, Summarizing))) return yield* unchanged
        const handed = Context.get(context, Exchange)(provider, piecesOf(body))
        compact?.onSend()
        const edit = rewrite({ request, body, handed, compact })
        const written = HttpBody.text(JSON.stringify(edit.body), JSON_TYPE)
        return yield* editResponse(yield* sendPrepared(client, HttpClientRequest.setBody(edit.request, written)), edit)
      })
    })

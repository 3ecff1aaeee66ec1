import * as HttpBody from "@effect/platform/HttpBody"
import * as HttpClient from "@effect/platform/HttpClient"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import * as HttpClientResponse from "@effect/platform/HttpClientResponse"
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { sendPrepared } from "../internal/upstream/httpClient.js"
import { type Json, parse } from "../internal/base/json.js"
import { editEvents, type EventEditor } from "./serverSentEvents.js"

/** What the `transformClient` option of a provider's client layer takes. */
export type TransformClient = (client: HttpClient.HttpClient) => HttpClient.HttpClient

type Request = HttpClientRequest.HttpClientRequest
type Response = HttpClientResponse.HttpClientResponse

/** What becomes of one request and of its response. */
export interface Rewrite {
  readonly request: Request
  readonly body: Json
  readonly response: (body: Json) => Json
  readonly events: () => EventEditor
}

export interface Dialect {
  /** How the path of the one endpoint to rewrite ends. */
  readonly endpoint: string
  /** `undefined` leaves the request and its response alone. */
  readonly rewrite: (request: Request, body: Json, context: Context.Context<never>) => Rewrite | undefined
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
  ({ endpoint, rewrite }: Dialect): TransformClient =>
  (client) =>
    HttpClient.transform(client, (unchanged, request) => {
      const content = request.method === "POST" && request.url.split("?")[0]!.endsWith(endpoint) && bodyTextOf(request)
      if (!content) return unchanged
      return Effect.gen(function* () {
        const context = yield* Effect.context<never>()
        const body = parse(content)
        const edit = body && rewrite(request, body, context)
        if (edit === undefined) return yield* unchanged
        const written = HttpBody.text(JSON.stringify(edit.body), JSON_TYPE)
        return yield* editResponse(yield* sendPrepared(client, HttpClientRequest.setBody(edit.request, written)), edit)
      })
    })

/** The wrapped SDK model as Effect's `LanguageModel`, with which strategies summarise. It writes text, with no tools. */
import type * as AiError from "@effect/ai/AiError"
import * as LanguageModel from "@effect/ai/LanguageModel"
import type * as Response from "@effect/ai/Response"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { asAiError, encodedUsage, type ModelService, statusError } from "#compat"
import { outputLimitSetIn } from "../internal/upstream/clientConfig.js"
import { otherFields } from "./extraFields.js"
import { promptFor } from "./request.js"
import { reasonOf, refusalIn } from "./response.js"
import { partsIn } from "./send.js"
import type { Generated, Model, Params, StreamPart } from "./types.js"

/** Options that would join a summary to the conversation, or give it tools. The rest, such as `store`, must hold. */
const CONVERSATION_OPTIONS = ["previousResponseId", "conversation", "instructions", "mcpServers", "container"]

const settingsOf = ({ headers, providerOptions = {} }: Params) => ({
  headers,
  providerOptions: Object.fromEntries(
    Object.entries(providerOptions).map(([name, fields]) => [name, otherFields(fields, CONVERSATION_OPTIONS) ?? {}])
  )
})

const toAiError = (error: unknown): AiError.AiError => {
  const { status, text } = refusalIn(error)
  return status === undefined ? asAiError("generateText", new Error("The request failed")) : statusError(status, text)
}

const encoded = (part: StreamPart | Generated["content"][number]): Array<unknown> => {
  switch (part.type) {
    case "text":
      return [{ type: part.type, text: part.text }]
    case "text-start":
    case "text-end":
      return [{ type: part.type, id: part.id }]
    case "text-delta":
      return [{ type: part.type, id: part.id, delta: part.delta }]
    case "error":
      return [{ type: part.type, error: "The provider reported an error" }]
    case "finish": {
      const usage = encodedUsage(part.usage.inputTokens.total ?? 0, part.usage.outputTokens.total ?? 0)
      return [{ type: part.type, reason: reasonOf(part), usage }]
    }
    default:
      return []
  }
}

/** `call` is the caller's own, whose headers and provider options carry over. */
export const languageModelOf = (model: Model, call: Params): Effect.Effect<ModelService> => {
  const metadata = { type: "response-metadata", modelId: model.modelId }
  const paramsOf = Effect.fnUntraced(function* ({ prompt, responseFormat, tools }: LanguageModel.ProviderOptions) {
    if (tools.length > 0 || responseFormat.type !== "text") {
      return yield* Effect.die(
        new Error("middleware: a strategy can ask the wrapped model only for text, with no tools")
      )
    }
    const maxOutputTokens = outputLimitSetIn(yield* Effect.context<never>())
    return { ...settingsOf(call), maxOutputTokens, prompt: promptFor(prompt.content) } as Params
  })

  const generate = async (params: Params, abortSignal: AbortSignal) => {
    const { content, finishReason, usage } = await model.doGenerate({ ...params, abortSignal })
    const parts = [...content, { type: "finish", finishReason, usage } as const]
    return [metadata, ...parts.flatMap(encoded)] as Array<Response.PartEncoded>
  }

  async function* stream(params: Params, abortSignal: AbortSignal) {
    const result = await model.doStream({ ...params, abortSignal })
    yield metadata
    for await (const part of partsIn(result, abortSignal)) yield* encoded(part)
  }

  return LanguageModel.make({
    generateText: (options) =>
      Effect.flatMap(paramsOf(options), (params) =>
        Effect.tryPromise({ try: (signal) => generate(params, signal), catch: toAiError })
      ),
    streamText: (options) =>
      Stream.unwrap(
        Effect.map(paramsOf(options), (params) => {
          const stop = new AbortController()
          const parts = stream(params, stop.signal) as AsyncIterator<Response.StreamPartEncoded>
          // A generator's own `return` would wait for a pending read.
          const end = async () => (stop.abort(), parts.return!())
          const iterable = { [Symbol.asyncIterator]: () => ({ next: () => parts.next(), return: end }) }
          return Stream.fromAsyncIterable(iterable, toAiError)
        })
      )
  })
}

/** A `LanguageModel` that follows a script, records what it is sent, and refuses what a provider would. */
import type * as AiError from "@effect/ai/AiError"
import * as LanguageModel from "@effect/ai/LanguageModel"
import type * as Prompt from "@effect/ai/Prompt"
import type * as Response from "@effect/ai/Response"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { encodedUsage, statusError } from "#compat"
import { sumOf } from "../internal/base/collections.js"
import * as Options from "../internal/base/options.js"
import { textOf } from "../internal/base/text.js"
import { violationsOf } from "../internal/history/validate.js"
import { counterOf } from "../internal/measure/counter.js"
import { definitionsOf } from "../internal/providers/toolDefinitions.js"
import { Summarizing } from "../internal/summary/service.js"
import { Tokenizer } from "../Tokenizer.js"

export interface Request {
  /** From 0, counting refused requests too. */
  readonly index: number
  readonly prompt: Prompt.Prompt
  readonly tools: ReadonlyArray<string>
  /** The size of the prompt and the tool definitions. */
  readonly tokens: number
  readonly streamed: boolean
  /** Whether the library is asking for a summary. */
  readonly isSummary: boolean
  /** Why the request was refused, if it was. */
  readonly refused: "overflow" | "malformed" | undefined
}

export interface Reply {
  readonly text?: string | undefined
  readonly reasoning?: string | undefined
  /** Makes the reasoning signed thinking, as Anthropic's is. */
  readonly signature?: string | undefined
  readonly calls?: ReadonlyArray<{ readonly name: string; readonly params: unknown; readonly id?: string }> | undefined
  /** Default `tool-calls` if there are calls, and otherwise `stop`. */
  readonly finish?: Response.FinishReason | undefined
  /** Fails the request with this HTTP status. A stream first delivers whatever else the reply holds. */
  readonly status?: number | undefined
}

export interface Script {
  /** Default: the text `ok`. */
  readonly reply?: ((request: Request) => Reply | string | Effect.Effect<Reply | string>) | undefined
  /** Larger requests are refused as Anthropic refuses them. Default: no limit. */
  readonly window?: number | undefined
  /** Default `test-model`. */
  readonly modelId?: string | undefined
  /** How the model counts. Default: the `Tokenizer` in use. */
  readonly count?: ((text: string) => number) | undefined
  /** Whether to keep each request in `requests`. Default true; turn it off for very long runs. */
  readonly record?: boolean | undefined
}

export interface TestModel {
  readonly layer: Layer.Layer<LanguageModel.LanguageModel>
  readonly requests: ReadonlyArray<Request>
}

type Part = Response.PartEncoded

const partsOf = ({ calls = [], reasoning, signature, text }: Reply, index: number): Array<Part> => {
  const metadata = signature === undefined ? {} : { anthropic: { type: "thinking", signature } }
  return [
    ...(reasoning === undefined ? [] : [{ type: "reasoning", text: reasoning, metadata } as Part]),
    ...(text === undefined ? [] : [{ type: "text", text } as Part]),
    ...calls.map((call, at) => ({ type: "tool-call", id: `call_${index}_${at}`, ...call }) as Part)
  ]
}

const asDeltas = (part: Part, at: number): Array<unknown> => {
  if (part.type !== "text" && part.type !== "reasoning") return [part]
  const id = String(at)
  return [
    { type: `${part.type}-start`, id },
    { type: `${part.type}-delta`, id, delta: part.text },
    { type: `${part.type}-end`, id, metadata: part.metadata ?? {} }
  ]
}

/**
 * A scripted model. It reports usage, and answers a malformed request, or one over its window, with a 400.
 *
 * @example
 * ```ts
 * import { LanguageModel } from "@effect/ai"
 * import { Effect } from "effect"
 * import { TestModel } from "effect-compaction/testing"
 *
 * const model = TestModel.make({ window: 8000, reply: ({ isSummary }) => (isSummary ? "Notes." : "Hello.") })
 * const program = LanguageModel.generateText({ prompt: "Hi" }).pipe(Effect.provide(model.layer))
 * ```
 */
export const make = (script: Script = {}): TestModel => {
  Options.checkOptions("TestModel.make", script, {
    reply: Options.callable,
    window: Options.integer(1),
    modelId: Options.text,
    count: Options.callable,
    record: Options.boolean
  })
  const { modelId = "test-model", record = true, reply = () => "ok", window = Infinity } = script
  const requests: Array<Request> = []
  let next = 0

  const respond = Effect.fnUntraced(function* ({ prompt, tools }: LanguageModel.ProviderOptions, streamed: boolean) {
    const counter = counterOf(script.count ? { count: script.count } : yield* Tokenizer)
    const toolkit = { tools: Object.fromEntries(tools.map((tool) => [tool.name, tool])) }
    const definitions = definitionsOf({ toolkit })
    if (counter.isEffectful) yield* counter.load(prompt.content, definitions)
    const tokens = Math.ceil(counter.total(prompt.content) + counter.definitions(definitions))
    const violation = violationsOf(prompt.content).find(({ rule }) => rule !== "first-role")
    const refused = violation ? "malformed" : tokens > window ? "overflow" : undefined
    const isSummary = yield* Summarizing
    const request = {
      index: next++,
      prompt,
      tools: Object.keys(toolkit.tools),
      tokens,
      streamed,
      isSummary,
      refused
    } as const
    if (record) requests.push(request)
    if (refused !== undefined) {
      return yield* Effect.fail(
        statusError(400, violation?.message ?? `prompt is too long: ${tokens} tokens > ${window} maximum`)
      )
    }

    const scripted = reply(request)
    const answer = Effect.isEffect(scripted)
      ? yield* scripted as Effect.Effect<Reply | string>
      : (scripted as Reply | string)
    const full: Reply = typeof answer === "string" ? { text: answer } : answer
    const content = [{ type: "response-metadata", modelId } as Part, ...partsOf(full, request.index)]
    if (full.status !== undefined) return { content, error: statusError(full.status, "The script failed this request") }
    const written = [
      full.reasoning,
      full.text,
      ...(full.calls ?? []).flatMap(({ name, params }) => [name, textOf(params)])
    ]
    const usage = encodedUsage(tokens, Math.ceil(sumOf(written, (text) => (text ? counter.text(text) : 0))))
    const reason = full.finish ?? (full.calls?.length ? "tool-calls" : "stop")
    return { content: [...content, { type: "finish", reason, usage } as Part], error: undefined }
  })

  const service = LanguageModel.make({
    generateText: (options) =>
      Effect.flatMap(respond(options, false), ({ content, error }) =>
        error ? Effect.fail(error) : Effect.succeed(content)
      ),
    streamText: (options) =>
      Stream.unwrap(
        Effect.map(respond(options, true), ({ content, error }) => {
          // One part at a time, as from a network.
          const parts = Stream.rechunk(
            Stream.fromIterable(content.flatMap(asDeltas) as Array<Response.StreamPartEncoded>),
            1
          )
          const end: Stream.Stream<never, AiError.AiError> = error ? Stream.fail(error) : Stream.empty
          return Stream.concat(parts, end)
        })
      )
  })
  return { layer: Layer.effect(LanguageModel.LanguageModel, service), requests }
}

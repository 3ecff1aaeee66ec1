/** Pure functions on a conversation, for callers who keep their own. */
import * as Prompt from "@effect/ai/Prompt"
import type * as Response from "@effect/ai/Response"
import { dual } from "effect/Function"
import * as Options from "./internal/base/options.js"
import { editMessages, promptWith } from "./internal/history/parts.js"
import { encodeMessage, unpack } from "./internal/history/storedForm.js"
import { contextOf } from "./internal/history/transcript.js"
import { mendOpening, mendSteps, type Violation, violationsOf } from "./internal/history/validate.js"
import { anchoredReply } from "./internal/measure/usageAnchor.js"
import { learntIn, targetOf } from "./internal/measure/window.js"
import { mergeFromClient } from "./internal/providers/untrustedHistory.js"
import { carryPins, visible } from "./internal/providers/nativeBoundary.js"
import { removeStaleReasoning, withoutNativeBlocks } from "./internal/providers/reasoning.js"
import { type CacheOptions, cacheRule, requestOf } from "./internal/providers/request.js"
import { definitionsOf, type HasTools } from "./internal/providers/toolDefinitions.js"

export type { Violation }

/**
 * What the model knows of a wrapped chat's history: the newest compaction, and everything after it. A history with no
 * checkpoint is returned as it is.
 *
 * @example
 * ```ts
 * import type { Prompt } from "@effect/ai"
 * import { History } from "effect-compaction"
 *
 * const hidden = (history: Prompt.Prompt) => history.content.length - History.context(history).content.length
 * ```
 */
export const context = (self: Prompt.Prompt): Prompt.Prompt => {
  const history = self.content.slice()
  const messages = contextOf(history)
  return messages === history ? self : Prompt.fromMessages(messages)
}

export interface RequestOptions {
  /** Default: those of the newest response that `append` added. Unknown ones get a shape that all providers take. */
  readonly provider?: string | undefined
  readonly model?: string | undefined
  readonly cache?: CacheOptions | undefined
}

/**
 * The prompt to send for a history: its context, in the shape that the provider takes, with cache marks. Do not store
 * it; add the response to the history itself.
 *
 * @example
 * ```ts
 * import { LanguageModel, Prompt } from "@effect/ai"
 * import { Effect } from "effect"
 * import { History } from "effect-compaction"
 *
 * const history = Prompt.make("Hello")
 * const response = LanguageModel.generateText({ prompt: History.toRequest(history) })
 * const next = Effect.map(response, (reply) => History.append(history, reply))
 * ```
 */
export const toRequest: {
  (self: Prompt.Prompt, options?: RequestOptions): Prompt.Prompt
  (options?: RequestOptions): (self: Prompt.Prompt) => Prompt.Prompt
} = dual(
  (args) => Prompt.isPrompt(args[0]),
  (self: Prompt.Prompt, options: RequestOptions = {}) => {
    Options.checkOptions("History.toRequest", options, {
      provider: Options.text,
      model: Options.text,
      cache: cacheRule
    })
    const history = self.content.slice()
    return Prompt.fromMessages(requestOf(carryPins(contextOf(history)), targetOf(history, options), options.cache))
  }
)

/**
 * The ways in which a history breaks rules that providers enforce. It is empty when the history is valid.
 *
 * @example
 * ```ts
 * import { Prompt } from "@effect/ai"
 * import { History } from "effect-compaction"
 *
 * History.validate(Prompt.make(" ")).map(({ rule }) => rule) // ["blank-text"]
 * ```
 */
export const validate = (self: Prompt.Prompt): ReadonlyArray<Violation> => violationsOf(self.content.slice())

/**
 * Mends all that `validate` reports. A call with no result gets a failed one, a late result moves up to its call, and
 * strays and blanks go. A valid history is returned as it is.
 *
 * @example
 * ```ts
 * import { Prompt } from "@effect/ai"
 * import { History } from "effect-compaction"
 *
 * History.validate(History.repair(Prompt.make([{ role: "assistant", content: "Hello" }]))) // []
 * ```
 */
export const repair = (self: Prompt.Prompt): Prompt.Prompt =>
  validate(self).length === 0
    ? self
    : Prompt.fromMessages(removeStaleReasoning(self.content, mendOpening(mendSteps(self.content))).messages)

/** The result of `generateText` or `generateObject`, or all the parts of a stream. */
export type Reply = { readonly content: ReadonlyArray<Response.AnyPart> } | Iterable<Response.AnyPart>

export interface AppendOptions {
  /** The tools that the request carried, so that a later change to them is counted. */
  readonly toolkit?: HasTools | undefined
}

/**
 * Adds a response to the prompt that it answers, with what `Prompt.fromResponseParts` leaves out: the size that the
 * provider reported, the model's name, and signed or encrypted reasoning.
 *
 * @example
 * ```ts
 * import { LanguageModel, Prompt } from "@effect/ai"
 * import { Effect } from "effect"
 * import { History } from "effect-compaction"
 *
 * const prompt = Prompt.make("Hello")
 * const history = Effect.map(LanguageModel.generateText({ prompt }), (response) => History.append(prompt, response))
 * ```
 */
export const append: {
  (response: Reply, options?: AppendOptions): (self: Prompt.Prompt) => Prompt.Prompt
  (self: Prompt.Prompt, response: Reply, options?: AppendOptions): Prompt.Prompt
} = dual(
  (args) => Prompt.isPrompt(args[0]),
  (self: Prompt.Prompt, response: Reply, options?: AppendOptions) => {
    const content = self.content.slice()
    const parts = Symbol.iterator in response ? [...response] : response.content
    const request = { tools: options?.toolkit && definitionsOf(options), learnt: learntIn(content) }
    return Prompt.fromMessages(content.concat(anchoredReply(contextOf(content), parts, request)))
  }
)

/**
 * What the model can still see: the system prompt, and everything from the newest boundary on. Compute derived state
 * from this, and it resets at each compaction. `provider` defaults to the one that wrote the newest response.
 *
 * @example
 * ```ts
 * import type { Prompt } from "@effect/ai"
 * import { History } from "effect-compaction"
 *
 * const visibleResults = (history: Prompt.Prompt) =>
 *   History.sinceBoundary(history).content.filter((message) => message.role === "tool")
 * ```
 */
export const sinceBoundary = (
  self: Prompt.Prompt,
  options?: { readonly provider?: string | undefined }
): Prompt.Prompt => {
  const messages = self.content.slice()
  const seen = visible(contextOf(messages), options?.provider)
  return seen === messages ? self : Prompt.fromMessages(seen)
}

/**
 * The context without its native compaction blocks, so that providers read all of it again. A client without the
 * compaction transform would send a block as reasoning and be refused, so pass a history through this before you give
 * it to one yourself. `Compaction.chat` and `Compaction.layer` withhold blocks from such a client on their own.
 *
 * @example
 * ```ts
 * import { LanguageModel, type Prompt } from "@effect/ai"
 * import { History } from "effect-compaction"
 *
 * const reply = (history: Prompt.Prompt) => LanguageModel.generateText({ prompt: History.withoutBlocks(history) })
 * ```
 */
export const withoutBlocks = (self: Prompt.Prompt): Prompt.Prompt => {
  const before = contextOf(self.content.slice())
  const bare = editMessages(before, withoutNativeBlocks)
  if (bare === before) return self
  const { messages } = removeStaleReasoning(before, bare)
  return Prompt.fromMessages(messages)
}

/**
 * A history as JSON that loses nothing, unlike the `Prompt` schema on Effect 3. `decode`, `fromClient` and
 * `Chat.fromExport` read it.
 *
 * @example
 * ```ts
 * import { Prompt } from "@effect/ai"
 * import { History } from "effect-compaction"
 *
 * const json = JSON.stringify(History.encode(Prompt.make("Hello")))
 * ```
 */
export const encode = (self: Prompt.Prompt): Prompt.PromptEncoded =>
  ({ content: self.content.map(encodeMessage) }) as Prompt.PromptEncoded

/** A `Prompt`, or its JSON form as an object or a bare array of messages. */
export type Input = Prompt.RawInput | Prompt.PromptEncoded

/**
 * The inverse of `encode`. Like `Prompt.make`, it throws if the input is not a prompt.
 *
 * @example
 * ```ts
 * import { Prompt } from "@effect/ai"
 * import { History } from "effect-compaction"
 *
 * const copy = History.decode(JSON.parse(JSON.stringify(History.encode(Prompt.make("Hello")))))
 * ```
 */
export const decode = (input: Input): Prompt.Prompt => {
  const raw = typeof input === "string" || Prompt.isPrompt(input) || Symbol.iterator in input ? input : input.content
  const prompt = Prompt.make(raw)
  if (!Prompt.isPrompt(prompt)) throw new TypeError("History.decode: the input is not a prompt or a list of messages")
  return promptWith(prompt, editMessages(prompt.content, unpack))
}

/**
 * The history to use when a browser sends messages back. `server` holds the system prompt, pins, and whatever history
 * the server keeps; the client's messages follow it. The client's system messages, usage anchors and archive ids are
 * never trusted. Its pins, summaries and compaction blocks count only if the server keeps no history of its own; such a
 * block hides the server's pins like any earlier message, so rules that must hold belong in the system prompt.
 *
 * @example
 * ```ts
 * import { Prompt } from "@effect/ai"
 * import { History } from "effect-compaction"
 *
 * const server = Prompt.make([{ role: "system", content: "You are a travel agent." }])
 * const history = History.fromClient([{ role: "user", content: "Hello" }], { server })
 * ```
 */
export const fromClient = (client: Input, options?: { readonly server?: Prompt.Prompt | undefined }): Prompt.Prompt =>
  Prompt.fromMessages(mergeFromClient(options?.server?.content ?? [], decode(client).content))

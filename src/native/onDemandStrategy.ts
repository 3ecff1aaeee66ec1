/** A strategy that asks the conversation's provider for a compaction block, and stores it as a boundary. */
import * as LanguageModel from "@effect/ai/LanguageModel"
import * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import { type ModelService, reference, refusalOf, useContext, withContext } from "#compat"
import { ModelApiError } from "../internal/base/errors.js"
import { hashOf, textOf } from "../internal/base/text.js"
import { kindOf, markOf, withMark } from "../internal/history/marks.js"
import { type Message, type Messages, type Part, partsOf, withParts } from "../internal/history/parts.js"
import { isClientCall, unseenFrom } from "../internal/history/steps.js"
import { encodeMessage } from "../internal/history/storedForm.js"
import { carryPins, visible } from "../internal/providers/nativeBoundary.js"
import { handOverBlocks, withoutBlocks } from "../internal/providers/blocksForTransform.js"
import { nativeBlockOf, type NativeProvider } from "../internal/providers/nativeBlocks.js"
import { unlinkItems, withoutNativeBlocks } from "../internal/providers/reasoning.js"
import { finishOf, messagesOf } from "../internal/providers/response.js"
import type { StrategyContext } from "../internal/strategy/context.js"
import { make } from "../internal/strategy/make.js"
import type { Strategy } from "../internal/strategy/Strategy.js"
import { withAccounting } from "../internal/summary/callAccounting.js"
import { guarded, reportOf } from "../internal/summary/model.js"
import type { Request, Service } from "../internal/summary/service.js"
import { nearlyFull } from "../strategies/defaultTrigger.js"

export interface CompactCall {
  readonly provider: NativeProvider
  readonly instructions: string | undefined
  /** The transform calls this, to show that the client has it. */
  readonly onSend: () => void
}

/** Set around a model call that the provider's transform is to turn into a request for a block. */
export const CompactCall = reference<CompactCall | undefined>("effect-compaction/CompactCall", () => undefined)

interface Compactor {
  readonly name: string
  readonly provider: NativeProvider
  /** The message of the error for a client without the provider's transform. */
  readonly needsTransform: string
  readonly instructions: string | undefined
  /** What a focus is added to when there are no `instructions`. */
  readonly defaultInstructions?: string
  /** What to send of the messages that the block is to stand for. */
  readonly input: (head: Messages) => Messages
}

const isBlockOf =
  (provider: NativeProvider) =>
  (part: Part): boolean =>
    nativeBlockOf(part)?.provider === provider

/**
 * The request for a block, as a summariser, so that it has a summary's limits, usage and span. Its text is the JSON of
 * the options of the part that holds the block. It goes through the model, so that the client's key, address and
 * conversion of the history all apply.
 */
const summarizerOf = (provider: NativeProvider, model: ModelService, onNoTransform: () => void): Service => ({
  isOpaque: true,
  usesModel: true,
  summarize: Effect.fnUntraced(function* ({ instructions, messages }: Request) {
    let hasTransform = false
    const call = { provider, instructions: instructions || undefined, onSend: () => void (hasTransform = true) }
    const onAnswer = (): void => (hasTransform ? undefined : onNoTransform())
    const { content } = yield* useContext((current) => {
      const prompt = Prompt.fromMessages(withoutBlocks(messages))
      const context = handOverBlocks(messages, current, () => {})
      return withContext(model.generateText({ prompt }), context)
    }).pipe(
      Effect.provideService(CompactCall, call),
      // Only an answer from the provider shows that the request got as far as a transform would be.
      Effect.tapError((error) => Effect.sync(() => refusalOf(error).status !== undefined && onAnswer())),
      guarded
    )
    onAnswer()
    const block = messagesOf(content).flatMap(partsOf).find(isBlockOf(provider))
    if (block !== undefined) return { text: JSON.stringify(block.options), ...reportOf(content) }
    const incomplete = finishOf(content)?.reason === "stop" ? undefined : ("cut-off" as const)
    return { text: "", incomplete, ...reportOf(content) }
  })
})

/**
 * The block joins the newest response, since a message of its own would reach other providers empty. It goes after a
 * finished answer, and before calls, which stay with their results.
 */
const plan = (messages: Messages, provider: NativeProvider) => {
  const at = unseenFrom(messages) - 1
  if (at < 0) return undefined
  const isBlock = isBlockOf(provider)
  const parts = partsOf(messages[at]!)
  const hasCalls = parts.some(isClientCall)
  const head = messages.slice(0, hasCalls ? at : at + 1)
  const seen = visible(head, provider).flatMap((message) => (kindOf(message) === "pin" ? [] : partsOf(message)))
  if (seen.every(isBlock) || (hasCalls && parts.some(isBlock))) return undefined

  // Each of OpenAI's blocks repeats the user's messages, so keeping the older ones would take quadratic room.
  const withoutOlder = (message: Message): Message =>
    markOf(message).boundary === provider ? (withoutNativeBlocks(message) ?? message) : message
  const withBlock = (block: Part): Messages => {
    const own = parts.filter((part) => !isBlock(part))
    const reply = unlinkItems(withParts(messages[at]!, hasCalls ? [block, ...own] : [...own, block]))
    return messages.map(withoutOlder).with(at, withMark(reply, { boundary: provider, anchor: undefined }))
  }
  return { head, withBlock }
}

export const nativeStrategy = (compactor: Compactor): Strategy<ModelApiError, LanguageModel.LanguageModel> => {
  const { defaultInstructions, input, instructions, name, needsTransform, provider } = compactor
  const noTransform = (): ModelApiError => new ModelApiError({ reason: "request", message: needsTransform })
  // A client without the transform answers the call with an ordinary reply, which is worth paying for only once.
  const lacking = new WeakSet<ModelService>()

  const edit = Effect.fnUntraced(function* (prompt: Prompt.Prompt, { focus }: StrategyContext) {
    const planned = plan(prompt.content, provider)
    if (planned === undefined) return prompt
    const model = yield* LanguageModel.LanguageModel
    if (lacking.has(model)) return yield* Effect.fail(noTransform())

    const messages = carryPins(input(planned.head))
    const asked = focus ? [instructions ?? defaultInstructions, `Give most care to: ${focus}`] : [instructions]
    const request: Request = {
      // No text is rendered. This tells one call from another in a workflow's journal.
      prompt: `${name} ${hashOf(textOf(messages.map(encodeMessage)))}`,
      instructions: asked.filter(Boolean).join("\n\n"),
      focus,
      previous: undefined,
      messages
    }
    const summarizer = withAccounting(summarizerOf(provider, model, () => lacking.add(model)))
    const { text } = yield* Effect.mapError(summarizer.summarize(request), (error) =>
      error._tag === "ModelApiError" && lacking.has(model) ? noTransform() : error
    )
    return Prompt.fromMessages(planned.withBlock(Prompt.makePart("reasoning", { text: "", options: JSON.parse(text) })))
  })
  return make(name, edit, { trigger: nearlyFull })
}

/** What a turn must know of an SDK call besides its messages, and those messages as the model takes them. */
import { type Json, objectOf } from "../internal/base/json.js"
import { memo } from "../internal/base/memo.js"
import { hashOf, textOf } from "../internal/base/text.js"
import { MARK_KEY } from "../internal/history/marks.js"
import type { Message, Messages } from "../internal/history/parts.js"
import { type Definition, NO_CHOICE } from "../internal/providers/toolDefinitions.js"
import type { Destination } from "../internal/upstream/clientConfig.js"
import { otherFields } from "./extraFields.js"
import { fromMessage } from "./messages.js"
import type { Model, Params } from "./types.js"

/** A provider's id may name one of its APIs after a dot, as in `anthropic.messages`. */
export const destinationFor = ({ modelId, provider }: Model, { maxOutputTokens }: Params): Destination => ({
  provider: provider.split(".")[0],
  model: modelId,
  override: maxOutputTokens === undefined ? {} : { max_tokens: maxOutputTokens }
})

/** The SDK describes its tools afresh for each step. Those equal to one of `previous` keep its remembered count. */
export const definitionsFor = (params: Params, previous: ReadonlyArray<Definition>): ReadonlyArray<Definition> => {
  const { responseFormat, toolChoice, tools = [] } = params
  const known = new Map(previous.map((each) => [each.text, each]))
  const define = (described: unknown, name?: string): Definition => {
    const text = textOf(described)
    return known.get(text) ?? { ...(name !== undefined && { name }), text, hash: hashOf(text) }
  }
  const schema = responseFormat?.type === "json" ? responseFormat.schema : undefined
  return [
    ...tools.map((tool) => define(otherFields(tool, ["type", "providerOptions"]), tool.name)),
    ...(toolChoice?.type === "none" ? [NO_CHOICE] : []),
    ...(schema === undefined ? [] : [define(schema)])
  ]
}

const hasCacheMark = (self: object): boolean =>
  Object.values(objectOf((self as Json).providerOptions))
    .map(objectOf)
    .some((fields) => fields.cacheControl ?? fields.cache_control)

/** Marks on the call or on its tools count towards the provider's limit of four, where a turn cannot move them. */
export const marksItsOwnCache = (params: Params): boolean => [params, ...(params.tools ?? [])].some(hasCacheMark)

/** A gateway would be sent our marks, checkpoints included. */
const unmarked = <A extends object>(self: A): A => {
  const options = objectOf((self as Json).providerOptions)
  return MARK_KEY in options ? { ...self, providerOptions: otherFields(options, [MARK_KEY]) } : self
}

const asSent = memo((message: Message): object => {
  const converted = unmarked(fromMessage(message))
  return Array.isArray(converted.content) ? { ...converted, content: converted.content.map(unmarked) } : converted
})

export const promptFor = (messages: Messages): Params["prompt"] => messages.map(asSent) as Params["prompt"]

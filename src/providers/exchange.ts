import * as Prompt from "@effect/ai/Prompt"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { catchStream, reference } from "#compat"
import type { Reported } from "../compat/types.js"
import { outlineOf } from "../history/outline.js"
import { editMessages, filterParts, partsOf } from "../history/parts.js"
import { nativeBlockOf, type NativeProvider } from "./native.js"

/** How a native compaction transform reaches the wrapper whose request it carries. */
export interface Exchange {
  /** Says that the client has `provider`'s transform. If the answer is false, the request must not be sent. */
  readonly announce: (provider: NativeProvider) => boolean
  /** Takes usage that the provider bills and that the response's own figures leave out. */
  readonly bill: (usage: Reported) => void
}

export const Exchange = reference<Exchange>("effect-compaction/Exchange", () => ({
  announce: () => true,
  bill: () => {}
}))

const current = Effect.map(Effect.context<never>(), (context) => Context.get(context, Exchange))

/** The transforms that each model's client has shown. A model has no entry until a request shows something. */
const transforms = new WeakMap<object, ReadonlySet<string>>()

/** Whether a model has answered a request, and its client did not have `provider`'s transform. */
export const lacksTransform = (model: object, provider: NativeProvider): boolean =>
  transforms.get(model)?.has(provider) === false

/** The party that makes a request. */
export interface Caller {
  readonly model: object
  readonly bill: Exchange["bill"]
  /** Whether output or a tool has started, after which any request is one that a tool handler makes. */
  readonly started: () => boolean
}

type Options = { readonly prompt: Prompt.RawInput }

/**
 * A client without the transform would send a carrier as if it were reasoning, and nothing shows beforehand whether
 * it has one. So a provider's blocks are withheld until its transform announces itself. If it does that on a request
 * from which they were withheld, that request stops short of the network and is made again.
 */
const begin = <O extends Options>({ bill, model, started }: Caller, options: O, outer: Exchange) => {
  const { content } = Prompt.make(options.prompt)
  // On Effect 4 an approved tool runs before the request, which therefore cannot be made twice.
  const approves = content.length > 0 && partsOf(content.at(-1)!).some((part) => "approvalId" in part)
  const providers = approves ? [] : Object.keys(outlineOf(content).boundaries)
  const withheld = providers.filter((provider) => !transforms.get(model)?.has(provider))
  const withhold = () =>
    editMessages(content, (message) =>
      filterParts(message, (part) => !withheld.includes(nativeBlockOf(part)?.provider ?? ""))
    )
  let stopped = false
  const announce = (provider: NativeProvider): boolean => {
    if (started()) return true
    transforms.set(model, new Set(transforms.get(model)).add(provider))
    // One wrapper may be inside another, and then the outer one is the first to make the request again.
    if (!outer.announce(provider)) return false
    stopped ||= withheld.includes(provider)
    return !stopped
  }
  return {
    options: withheld.length === 0 ? options : { ...options, prompt: Prompt.fromMessages(withhold()) },
    exchange: { announce, bill },
    wasStopped: () => stopped,
    answered: Effect.sync(() => void (transforms.has(model) || transforms.set(model, new Set())))
  }
}

/** Makes a request that may hold native compaction blocks. */
export const exchange = <O extends Options, A, E>(
  caller: Caller,
  options: O,
  send: (options: O) => Effect.Effect<A, E>
): Effect.Effect<A, E> =>
  Effect.flatMap(current, (outer) => {
    const attempt = begin(caller, options, outer)
    return Effect.matchEffect(Effect.provideService(send(attempt.options), Exchange, attempt.exchange), {
      onFailure: (error) => (attempt.wasStopped() ? exchange(caller, options, send) : Effect.fail(error)),
      onSuccess: (response) => Effect.as(attempt.answered, response)
    })
  })

/** `exchange` for a streamed response. */
export const exchangeStream = <O extends Options, A, E>(
  caller: Caller,
  options: O,
  send: (options: O) => Stream.Stream<A, E>
): Stream.Stream<A, E> =>
  Stream.flatMap(Stream.fromEffect(current), (outer) => {
    const attempt = begin(caller, options, outer)
    const parts = Stream.provideService(send(attempt.options), Exchange, attempt.exchange)
    return catchStream(Stream.concat(parts, Stream.drain(Stream.fromEffect(attempt.answered))), (error) =>
      attempt.wasStopped() ? exchangeStream(caller, options, send) : Stream.fail(error)
    )
  })

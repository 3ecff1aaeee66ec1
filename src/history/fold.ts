import type { Message, Messages } from "./parts.js"

/** System messages are often shared between conversations or rebuilt for each request. */
const identityOf = (messages: Messages): Message | undefined =>
  messages.find((message) => message.role !== "system") ?? messages[0]

/**
 * A fold over a history's first `end` messages that resumes where the last call on that conversation agreed with
 * this one, so a growing history pays for `step` once per message. Its memory goes with the conversation's first
 * message.
 */
export const prefixFold = <A>(
  zero: A,
  step: (sum: A, message: Message, at: number) => A
): ((messages: Messages, end?: number) => A) => {
  const trails = new WeakMap<Message, { readonly seen: Array<Message>; readonly sums: Array<A> }>()
  return (messages, end = messages.length) => {
    const key = identityOf(messages)
    if (key === undefined) return zero
    let trail = trails.get(key)
    if (trail === undefined) trails.set(key, (trail = { seen: [], sums: [zero] }))
    const { seen, sums } = trail
    const known = Math.min(end, seen.length)
    let at = 0
    while (at < known && seen[at] === messages[at]) at++
    if (at < end) {
      seen.length = at
      sums.length = at + 1
      for (; at < end; at++) {
        sums.push(step(sums[at]!, messages[at]!, at))
        seen.push(messages[at]!)
      }
    }
    return sums[end]!
  }
}

/**
 * For checks that run on every request: remembers the last history of each conversation that needed no work.
 * `from` gives the index of the first message that is new since then.
 */
export const makeCheckpoint = (): {
  readonly from: (messages: Messages) => number
  readonly pass: (messages: Messages) => void
} => {
  const passed = new WeakMap<Message, Messages>()
  return {
    from: (messages) => {
      const key = identityOf(messages)
      const last = (key && passed.get(key)) ?? []
      const end = Math.min(last.length, messages.length)
      let at = 0
      while (at < end && last[at] === messages[at]) at++
      return at
    },
    pass: (messages) => {
      const key = identityOf(messages)
      if (key !== undefined) passed.set(key, messages.slice())
    }
  }
}

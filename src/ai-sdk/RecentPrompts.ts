import { isPlain } from "../internal/base/json.js"
import type { Message, Messages } from "../internal/history/parts.js"

/** Conversations that take turns beyond this many are converted afresh, which only takes longer. */
const MOST = 8

/** Deep enough for a file's data in a result. Below that, the SDK passes on the caller's own objects. */
const DEPTH = 7

const same = (a: unknown, b: unknown, depth = DEPTH): boolean => {
  if (a === b) return true
  if (depth === 0) return false
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((each, at) => same(each, b[at], depth - 1))
  }
  if (!isPlain(a) || !isPlain(b)) return false
  for (const key in a) if (!same(a[key], b[key], depth - 1)) return false
  for (const key in b) if (!(key in a)) return false
  return true
}

/**
 * The SDK builds every message afresh for each call, and a turn remembers what it knows of a message by its identity.
 * This gives an unchanged message the same conversion as last time.
 */
export class RecentPrompts {
  private readonly recent: Array<{ readonly given: ReadonlyArray<unknown>; readonly messages: Messages }> = []

  constructor(private readonly convertOne: (message: unknown, at: number) => Message) {}

  convert(prompt: ReadonlyArray<unknown>): Messages {
    const found = this.recent.findLastIndex(({ given }) => same(given.at(-1), prompt[given.length - 1]))
    const [before] = found < 0 ? [] : this.recent.splice(found, 1)
    const given = prompt.map((message, at) => (same(before?.given[at], message) ? before!.given[at] : message))
    const messages = given.map((each, at) =>
      each === before?.given[at] ? before!.messages[at]! : this.convertOne(each, at)
    )
    if (this.recent.push({ given, messages }) > MOST) this.recent.shift()
    return messages
  }
}

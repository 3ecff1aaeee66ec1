import { memo } from "../base/memo.js"
import { sameContent, sharedPrefix } from "./equal.js"
import { kindOf } from "./marks.js"
import { charsOfMessage } from "./outline.js"
import type { Message, Messages } from "./parts.js"

export interface Entry<A> {
  readonly prefix: Messages
  readonly value: A
  readonly chars: number
  readonly ending: number
}

/** Provider options are left out, since callers move their cache marks on every request. */
const same = (a: Message, b: Message): boolean => sameContent(a, b) && kindOf(a) === kindOf(b)

const lengthOf = memo(charsOfMessage)

/** The length of the two messages before `end`. Conversations that share their opening mostly differ in this. */
const endingOf = (messages: Messages, end: number): number =>
  end < 2 ? 0 : lengthOf(messages[end - 1]!) + lengthOf(messages[end - 2]!)

const MAX_ENTRIES = 1024
const MAX_CHARS = 128_000_000

/**
 * Values by the history they were computed from. A later history finds the entry that it extends, by content, so it
 * may have been stored and read back in between. The entries that were set longest ago go first.
 */
export class PrefixCache<A> {
  private readonly entries = new Set<Entry<A>>()
  private chars = 0

  /** The entry with the longest prefix of `messages`. */
  find(messages: Messages, usable: (value: A) => boolean): Entry<A> | undefined {
    let best: Entry<A> | undefined
    for (const entry of this.entries) {
      const { length } = entry.prefix
      if (length > messages.length || length < (best?.prefix.length ?? 0) || !usable(entry.value)) continue
      if (entry.ending !== endingOf(messages, length) || !same(entry.prefix[length - 1]!, messages[length - 1]!))
        continue
      if (sharedPrefix(entry.prefix, messages, same) === length) best = entry
    }
    return best
  }

  /** `base` is an entry that `prefix` extends, if the caller has one. */
  set(prefix: Messages, value: A, base?: Entry<A>): Entry<A> {
    const chars = prefix.slice(base?.prefix.length).reduce((sum, message) => sum + lengthOf(message), base?.chars ?? 0)
    const entry = { prefix, value, chars, ending: endingOf(prefix, prefix.length) }
    if (prefix.length === 0) return entry
    this.entries.add(entry)
    this.chars += chars
    for (const oldest of this.entries) {
      if (oldest === entry || (this.entries.size <= MAX_ENTRIES && this.chars <= MAX_CHARS)) break
      this.delete(oldest)
    }
    return entry
  }

  delete(entry: Entry<A>): void {
    if (this.entries.delete(entry)) this.chars -= entry.chars
  }
}

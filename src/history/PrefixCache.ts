import { sameContent, sharedPrefix } from "./equal.js"
import { kindOf } from "./marks.js"
import { charsOf } from "./outline.js"
import type { Message, Messages } from "./parts.js"

export interface Entry<A> {
  readonly prefix: Messages
  readonly value: A
}

/** Provider options are left out, since callers move their cache marks on every request. */
const same = (a: Message, b: Message): boolean => sameContent(a, b) && kindOf(a) === kindOf(b)

const MAX_ENTRIES = 1024
const MAX_CHARS = 128_000_000

/**
 * Values by the history they were computed from. A later history finds the entry that it extends, by content, so it
 * may have been stored and read back in between. The entries that were set longest ago go first.
 */
export class PrefixCache<A> {
  private readonly sizes = new Map<Entry<A>, number>()
  private chars = 0

  /** The entry with the longest prefix of `messages`. */
  find(messages: Messages, usable: (value: A) => boolean): Entry<A> | undefined {
    let best: Entry<A> | undefined
    for (const entry of this.sizes.keys()) {
      const { length } = entry.prefix
      if (length > messages.length || length < (best?.prefix.length ?? 0) || !usable(entry.value)) continue
      // Conversations that share their opening differ at the end, so look there first.
      if (!same(entry.prefix[length - 1]!, messages[length - 1]!)) continue
      if (sharedPrefix(entry.prefix, messages, same) === length) best = entry
    }
    return best
  }

  set(prefix: Messages, value: A): Entry<A> {
    const entry = { prefix, value }
    if (prefix.length === 0) return entry
    const size = charsOf(prefix)
    this.sizes.set(entry, size)
    this.chars += size
    for (const oldest of this.sizes.keys()) {
      if (oldest === entry || (this.sizes.size <= MAX_ENTRIES && this.chars <= MAX_CHARS)) break
      this.delete(oldest)
    }
    return entry
  }

  delete(entry: Entry<A>): void {
    this.chars -= this.sizes.get(entry) ?? 0
    this.sizes.delete(entry)
  }
}

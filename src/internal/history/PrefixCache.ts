import { addTo, sumOf } from "../base/collections.js"
import { sameContent, sharedPrefix } from "./equal.js"
import { factsOfAll } from "./historyFacts.js"
import { kindOf } from "./marks.js"
import { sampleOf } from "./messageFacts.js"
import { type Message, type Messages, type Part, partsOf } from "./parts.js"

export interface Entry<A> {
  readonly prefix: Messages
  readonly value: A
  readonly chars: number
  /** For each of its tags: that tag, and how the prefix ends. */
  readonly keys: ReadonlyArray<string>
}

/** Provider options are left out, since callers move their cache marks on every request. */
const same = (a: Message, b: Message): boolean => sameContent(a, b) && kindOf(a) === kindOf(b)

/** The tag, and a little of the two messages before `end`. Conversations of one length mostly differ in this. */
const keyOf = (tag: string, messages: Messages, end: number): string =>
  [tag, ...messages.slice(Math.max(0, end - 2), end).map(sampleOf)].join()

const MAX_CHARS = 256_000_000
/** About what an entry and a message take besides their text. */
const ENTRY_CHARS = 2000
const MESSAGE_CHARS = 200

const fileSizeOf = (part: Part): number => (part.type === "file" && !(part.data instanceof URL) ? part.data.length : 0)

const sizeOf = (messages: Messages): number => {
  const { chars, system, withFiles } = factsOfAll(messages)
  const files = sumOf(withFiles, (at) => sumOf(partsOf(messages[at]!), fileSizeOf))
  return ENTRY_CHARS + MESSAGE_CHARS * messages.length + chars + files + sumOf(system, ({ content }) => content.length)
}

/**
 * Values by the history they were computed from. A later history finds the entry that it extends, by content, so it
 * may have been stored and read back in between. The entries that were set longest ago go first.
 */
export class PrefixCache<A> {
  private readonly entries = new Set<Entry<A>>()
  /** The same entries, by the length of their prefix and then by each key. */
  private readonly index = new Map<number, Map<string, Array<Entry<A>>>>()
  private chars = 0

  /**
   * The entry with the longest prefix of `messages`, and of several the newest. It has the tag that `tagAt` gives for
   * its length, so that many equal histories with different tags need no search.
   */
  find(messages: Messages, tagAt: (length: number) => string, usable = (_: A) => true): Entry<A> | undefined {
    for (let end = this.entries.size > 0 ? messages.length : 0; end > 0; end--) {
      const found = this.index
        .get(end)
        ?.get(keyOf(tagAt(end), messages, end))
        ?.findLast(({ prefix, value }) => usable(value) && sharedPrefix(prefix, messages, same) === end)
      if (found !== undefined) return found
    }
    return undefined
  }

  set(prefix: Messages, tags: ReadonlyArray<string>, value: A): Entry<A> {
    const entry = { prefix, value, chars: sizeOf(prefix), keys: tags.map((tag) => keyOf(tag, prefix, prefix.length)) }
    if (prefix.length === 0) return entry
    this.entries.add(entry)
    const byKey = this.index.getOrInsert(prefix.length, new Map())
    for (const key of entry.keys) addTo(byKey, key, entry)
    this.chars += entry.chars
    for (const oldest of this.entries) {
      if (oldest === entry || this.chars <= MAX_CHARS) break
      this.delete(oldest)
    }
    return entry
  }

  delete(entry: Entry<A>): void {
    if (!this.entries.delete(entry)) return
    this.chars -= entry.chars
    const byKey = this.index.get(entry.prefix.length)!
    for (const key of entry.keys) {
      const alike = byKey.get(key)!
      alike.splice(alike.lastIndexOf(entry), 1)
      if (alike.length === 0) byKey.delete(key)
    }
    if (byKey.size === 0) this.index.delete(entry.prefix.length)
  }
}

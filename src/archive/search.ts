import * as Effect from "effect/Effect"
import { pacedEach, pacedWhile } from "../base/pace.js"
import { boundaryAt, detached, isBlank } from "../base/text.js"
import { labelOf, PAGE_CHARS, pageCount, pageOf, textOfEntry } from "./entry.js"
import type { Entry, Hit } from "./service.js"
import { WordIndex } from "./WordIndex.js"

const SNIPPET_CHARS = 300
/** Each word of a query costs a pass over its postings. */
const MAX_QUERY_CHARS = 1000

interface Page {
  readonly entry: Entry
  readonly text: string
  readonly number: number
}

const hitAt = (entry: Entry, text: string, offset: number): Hit => {
  const start = Math.max(0, offset - SNIPPET_CHARS / 3)
  const snippet = detached(text.slice(boundaryAt(text, start), boundaryAt(text, start + SNIPPET_CHARS)))
  return { id: entry.id, label: labelOf(entry), page: Math.floor(offset / PAGE_CHARS) + 1, snippet }
}

/** The longest word. Of two as long a number is the rarer, and an object's keys put numbers first. */
const rarestOf = (words: ReadonlyArray<string>): string =>
  Object.keys(Object.fromEntries(words.map((word) => [word, true]))).reduce((longest, word) =>
    word.length > longest.length ? word : longest
  )

/** The entries of one conversation, read into memory. Words are indexed when a search first needs them. */
export class Library {
  readonly entries = new Map<string, Entry>()
  private readonly texts: Array<{ readonly entry: Entry; readonly text: string }> = []
  private readonly pages: Array<Page> = []
  private index: WordIndex | undefined

  add(entry: Entry): void {
    if (this.entries.has(entry.id)) return
    this.entries.set(entry.id, entry)
    const text = textOfEntry(entry)
    if (isBlank(text)) return
    this.texts.push({ entry, text })
    for (let number = 1; number <= pageCount(text); number++) this.pages.push({ entry, text, number })
  }

  search(query: string, limit: number): Effect.Effect<Array<Hit>> {
    const { pages, texts } = this
    const index = (this.index ??= new WordIndex())
    const phrase = query.trim()
    // Arguments and structured results are held as JSON, where quotes and backslashes are escaped.
    const spellings = [...new Set([phrase, JSON.stringify(phrase).slice(1, -1)])]
    return Effect.gen(function* () {
      const hits = new Map<Entry, Hit>()
      if (phrase === "") return []
      yield* pacedEach(texts.toReversed(), ({ entry, text }) => {
        const offset = hits.size < limit ? Math.max(...spellings.map((spelling) => text.indexOf(spelling))) : -1
        if (offset >= 0) hits.set(entry, hitAt(entry, text, offset))
      })
      if (hits.size >= limit) return [...hits.values()]

      yield* pacedWhile(() => {
        const page = pages[index.size]
        if (page !== undefined) index.add(pageOf(page.text, page.number))
        return page !== undefined
      })
      for (const { at, words } of yield* index.search(phrase.slice(0, MAX_QUERY_CHARS))) {
        const { entry, number, text } = pages[at]!
        if (hits.has(entry)) continue
        const within = Math.max(0, pageOf(text, number).toLowerCase().indexOf(rarestOf(words)))
        hits.set(entry, hitAt(entry, text, (number - 1) * PAGE_CHARS + within))
        if (hits.size >= limit) break
      }
      return [...hits.values()]
    })
  }
}

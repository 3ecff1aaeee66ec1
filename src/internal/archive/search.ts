/** One pass over the entries that keeps only the best matches, so that memory does not grow with the archive. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { ArchiveError } from "../base/errors.js"
import { boundaryAt, detached } from "../base/text.js"
import { itemsIn, runYielding, type Work } from "../base/yielding.js"
import { describeEntry, PAGE_CHARS, pageCount, pageOf, textOfEntry } from "./entry.js"
import type { Entry, Hit } from "./service.js"
import type { Entries } from "./entryStreams.js"

const SNIPPET_CHARS = 300
/** Each word of a query costs a pass over the text. */
const MAX_WORDS = 64
/** How rare a word is shows only at the end, so more pages are kept than will be returned. */
const CANDIDATES = 500

/** BM25's `k1` and `b`, and what any match adds however long its page is. */
const SATURATION = 1.2
const LENGTH_WEIGHT = 0.7
const LEAST_MATCH = 0.5

/** Scripts that put no space between a word and its neighbours or its endings. */
const UNSPACED = String.raw`[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\p{scx=Thai}]`
const LETTER = String.raw`(?!${UNSPACED})[\p{L}\p{M}\p{N}]`
const UNSPACED_RUNS = new RegExp(`${UNSPACED}+`, "gu")
const WORDS = /[\p{L}\p{M}\p{N}]+/gu

/** Lower case at the same offsets. Only the dotted capital I would grow, into an `i` and a combining dot. */
const lowered = (text: string): string => text.replaceAll("İ", "i").toLowerCase()

/**
 * Matches a word with no letter on either side, though in JSON it may follow an escaped line break or tab. The word
 * comes first in the pattern, so that the engine can skip ahead to it.
 */
const wholeWord = (word: string): string => String.raw`${word}(?<=(?:(?<!${LETTER})|\\[nrt])${word})(?!${LETTER})`

/** A pattern for each word of the query, and for unspaced scripts each pair of characters. */
const patternsOf = (query: string): Array<RegExp> => {
  const pairs = (query.match(UNSPACED_RUNS) ?? []).flatMap((run) =>
    [...run].map((char, at, chars) => char + (chars[at + 1] ?? ""))
  )
  const words = (lowered(query).replace(UNSPACED_RUNS, " ").match(WORDS) ?? []).filter((word) => word.length <= 200)
  return [...new Set([...words.map(wholeWord), ...pairs])].slice(0, MAX_WORDS).map((source) => new RegExp(source, "gu"))
}

/** Where the text has the phrase without its last word running on, or -1. */
const indexOfWhole = (text: string, phrase: string): number => {
  const runsOn = (end: number): boolean => /^\w\w$/.test(text.slice(end - 1, end + 1))
  let at = text.indexOf(phrase)
  while (at >= 0 && runsOn(at + phrase.length)) at = text.indexOf(phrase, at + phrase.length)
  return at
}

const hitAt = (entry: Entry, text: string, offset: number): Hit => {
  const start = Math.max(0, offset - SNIPPET_CHARS / 3)
  const snippet = detached(text.slice(boundaryAt(text, start), boundaryAt(text, start + SNIPPET_CHARS)))
  return { id: entry.id, label: describeEntry(entry), page: Math.floor(offset / PAGE_CHARS) + 1, snippet }
}

interface Candidate {
  readonly hit: Hit
  /** How often the page has each word of the query. */
  readonly counts: ReadonlyArray<number>
  readonly chars: number
  readonly weight: number
}

/** Ranks pages by BM25, times the number of the query's words that they have. */
class WordRanking {
  private candidates: Array<Candidate> = []
  private pages = 0
  private chars = 0
  private readonly pagesWith: Array<number>

  constructor(
    private readonly patterns: ReadonlyArray<RegExp>,
    private readonly room: number
  ) {
    this.pagesWith = patterns.map(() => 0)
  }

  *add(entry: Entry, text: string, weight: number): Work<void> {
    for (let number = 1; number <= pageCount(text); number++) {
      const page = lowered(pageOf(text, number))
      const counts = this.patterns.map((pattern) => page.match(pattern)?.length ?? 0)
      this.pages++
      this.chars += page.length
      let rarest = -1
      counts.forEach((count, word) => {
        if (count === 0) return
        this.pagesWith[word]!++
        if (rarest < 0 || this.pagesWith[word]! < this.pagesWith[rarest]!) rarest = word
      })
      if (rarest >= 0) {
        const hit = hitAt(entry, text, (number - 1) * PAGE_CHARS + page.search(this.patterns[rarest]!))
        this.candidates.push({ hit, counts, chars: page.length, weight })
      }
      if (this.candidates.length >= 2 * this.room) this.candidates = this.best().slice(0, this.room)
      yield itemsIn(page.length)
    }
  }

  private score({ chars, counts, weight }: Candidate): number {
    const damping = SATURATION * (1 - LENGTH_WEIGHT + (LENGTH_WEIGHT * chars * this.pages) / this.chars)
    let [sum, words] = [0, 0]
    counts.forEach((count, word) => {
      if (count === 0) return
      const rarity = Math.log((this.pages + 1) / (this.pagesWith[word]! + 0.5))
      sum += rarity * (LEAST_MATCH + ((SATURATION + 1) * count) / (count + damping))
      words++
    })
    return weight * sum * words
  }

  /** The best page of each entry, best first. */
  best(): Array<Candidate> {
    const ids = new Set<string>()
    return this.candidates
      .map((candidate) => ({ candidate, score: this.score(candidate) }))
      .sort((a, b) => b.score - a.score)
      .map(({ candidate }) => candidate)
      .filter(({ hit }) => !ids.has(hit.id) && ids.add(hit.id))
  }
}

/**
 * Entries that hold the query word for word come first, in the stream's order, and then the best matches by words.
 * In each group, those that the model can already see count for less. So does `file 79` as a match for `file 7`.
 */
export const searchEntries = (
  entries: Entries,
  query: string,
  limit = 5,
  isInContext: (entry: Entry) => boolean = () => false
): Effect.Effect<Array<Hit>, ArchiveError> =>
  Effect.gen(function* () {
    const phrase = query.trim()
    if (phrase === "") return []
    // Arguments and structured results are held as JSON, where quotes and backslashes are escaped.
    const spellings = [...new Set([phrase, JSON.stringify(phrase).slice(1, -1)])]
    const [exact, lesser] = [new Map<string, Hit>(), new Map<string, Hit>()]
    const ranking = new WordRanking(patternsOf(phrase), Math.max(CANDIDATES, limit))

    function* consider(entry: Entry): Work<void> {
      const text = textOfEntry(entry)
      const offset = Math.max(...spellings.map((spelling) => text.indexOf(spelling)))
      if (offset < 0) return yield* ranking.add(entry, text, isInContext(entry) ? 0.5 : 1)
      const whole = Math.max(...spellings.map((spelling) => indexOfWhole(text, spelling)))
      const hits = whole < 0 || isInContext(entry) ? lesser : exact
      if (hits.size < limit) hits.set(entry.id, hitAt(entry, text, whole < 0 ? offset : whole))
    }
    yield* entries.pipe(
      Stream.takeWhile(() => exact.size < limit),
      Stream.runForEach((entry) => runYielding(() => consider(entry)))
    )
    return [...exact.values(), ...lesser.values(), ...ranking.best().map(({ hit }) => hit)].slice(0, limit)
  })

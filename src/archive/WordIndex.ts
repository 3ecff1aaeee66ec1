import * as Effect from "effect/Effect"
import { pacedEach } from "../base/pace.js"
import { tokenize, wordReader } from "./words.js"

/** BM25+: how soon repeats stop counting, how much a text's length matters, and what any match is worth. */
const [SATURATION, LENGTH_WEIGHT, FLOOR] = [1.2, 0.7, 0.5]

/** The texts that hold a word, in any case: each one's number, followed by how often it does. */
type Postings = Array<number>

interface Spelling {
  readonly word: string
  readonly postings: Postings
  lastText: number
}

export interface Match {
  /** The text's number, from 0 in the order of adding. */
  readonly at: number
  /** The query's words that it holds, in small letters. */
  readonly words: Array<string>
  score: number
}

/**
 * Ranks texts by the words of a query, as MiniSearch does. Its tree, which serves prefix and fuzzy search, takes several
 * times as long to build as this table.
 */
export class WordIndex {
  private readonly words = new Map<string, Postings>()
  private readonly spellings = new Map<string, Spelling>()
  /** How many different spellings each text has. */
  private readonly lengths: Array<number> = []
  private meanLength = 0
  private readonly read = wordReader((word) => this.spellings.get(word) ?? this.learn(word))

  get size(): number {
    return this.lengths.length
  }

  add(text: string): void {
    const at = this.size
    let length = 0
    this.read(text, (spelling) => {
      const { postings } = spelling
      if (spelling.lastText !== at) length++
      spelling.lastText = at
      if (postings.length > 0 && postings[postings.length - 2] === at) postings[postings.length - 1]!++
      else postings.push(at, 1)
    })
    this.lengths.push(length)
    this.meanLength = (this.meanLength * at + length) / (at + 1)
  }

  /** The texts that hold any word of the query, best first. It yields after each word. */
  search(query: string): Effect.Effect<Array<Match>> {
    return Effect.suspend(() => {
      const matches = new Map<number, Match>()
      const merit = ({ score, words }: Match): number => score * words.length
      return Effect.map(
        pacedEach(tokenize(query), (token) => this.score(token.toLowerCase(), matches)),
        () => [...matches.values()].sort((a, b) => merit(b) - merit(a))
      )
    })
  }

  private score(word: string, matches: Map<number, Match>): void {
    const postings = this.words.get(word) ?? []
    const holders = postings.length / 2
    const rarity = Math.log(1 + (this.size - holders + 0.5) / (holders + 0.5))
    for (let index = 0; index < postings.length; index += 2) {
      const [at, count] = [postings[index]!, postings[index + 1]!]
      const damping = SATURATION * (1 - LENGTH_WEIGHT + (LENGTH_WEIGHT * this.lengths[at]!) / this.meanLength)
      let match = matches.get(at)
      if (match === undefined) matches.set(at, (match = { at, words: [word], score: 0 }))
      else if (!match.words.includes(word)) match.words.push(word)
      match.score += rarity * (FLOOR + (count * (SATURATION + 1)) / (count + damping))
    }
  }

  private learn(word: string): Spelling {
    const small = word.toLowerCase()
    const spelling: Spelling = { word, postings: this.words.get(small) ?? [], lastText: -1 }
    this.words.set(small, spelling.postings)
    this.spellings.set(word, spelling)
    return spelling
  }
}

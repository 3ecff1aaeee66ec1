import type { TiktokenBPE } from "js-tiktoken/lite"
import { codeAt } from "../base/text.js"

/**
 * The longest run of one kind of character that is merged as a whole. Ordinary text has none this long, and in other
 * text each cut moves the count by about one token.
 */
const MAX_RUN = 1024

const NO_RANK = -1

/** Every token's bytes, end to end, behind an open-addressing hash table, so that a look-up allocates nothing. */
interface Vocabulary {
  readonly bytes: Uint8Array
  /** Token `i` runs from `starts[i]` up to `starts[i + 1]`. */
  readonly starts: readonly number[]
  readonly ranks: readonly number[]
  /** A token's index plus one, or zero for a free slot. */
  readonly slots: Int32Array
}

/** FNV-1a, folded because the table uses only the low bits. */
const hash = (bytes: Uint8Array, start: number, end: number): number => {
  let value = 0x811c9dc5 | 0
  for (let i = start; i < end; i++) value = Math.imul(value ^ bytes[i]!, 0x01000193)
  return value ^ (value >>> 15)
}

/** Each line of a rank file is a label, the rank of its first token, then tokens in base64, all set apart by spaces. */
const readTokens = (source: string): Omit<Vocabulary, "slots"> => {
  const sextets = new Int8Array(128).fill(-1)
  const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
  for (let i = 0; i < alphabet.length; i++) sextets[alphabet.charCodeAt(i)] = i

  const bytes = new Uint8Array(Math.ceil(source.length * 0.75))
  const starts = [0]
  const ranks: number[] = []
  let size = 0
  for (const line of source.split("\n")) {
    const header = /^\S+ (\d+) /.exec(line)
    if (header === null) continue
    let rank = Number(header[1])
    let buffer = 0
    let bits = 0
    for (let i = header[0].length; i <= line.length; i++) {
      const code = i < line.length ? line.charCodeAt(i) : 0x20
      if (code === 0x20) {
        starts.push(size)
        ranks.push(rank++)
        bits = 0
      } else if (sextets[code]! >= 0) {
        buffer = ((buffer << 6) | sextets[code]!) & 0xffff
        bits += 6
        if (bits >= 8) bytes[size++] = buffer >> (bits -= 8)
      }
    }
  }
  return { bytes, starts, ranks }
}

const loadVocabulary = (source: string): Vocabulary => {
  const { bytes, starts, ranks } = readTokens(source)
  // Most look-ups during a merge miss, and a miss ends soonest in a sparse table.
  const slots = new Int32Array(2 ** Math.ceil(Math.log2(ranks.length * 4 + 1)))
  const mask = slots.length - 1
  for (let token = 0; token < ranks.length; token++) {
    let slot = hash(bytes, starts[token]!, starts[token + 1]!) & mask
    while (slots[slot] !== 0) slot = (slot + 1) & mask
    slots[slot] = token + 1
  }
  return { bytes, starts, ranks, slots }
}

const rankOf = ({ bytes, starts, ranks, slots }: Vocabulary, piece: Uint8Array, start: number, end: number): number => {
  const mask = slots.length - 1
  const length = end - start
  for (let slot = hash(piece, start, end) & mask; slots[slot] !== 0; slot = (slot + 1) & mask) {
    const token = slots[slot]! - 1
    const offset = starts[token]!
    if (starts[token + 1]! - offset !== length) continue
    let same = 0
    while (same < length && bytes[offset + same] === piece[start + same]) same++
    if (same === length) return ranks[token]!
  }
  return NO_RANK
}

/** Working space for a piece of up to `capacity` bytes. A part of the piece is known by the offset where it starts. */
interface Scratch {
  readonly piece: Uint8Array
  readonly next: Int32Array
  readonly previous: Int32Array
  /** A tournament tree. Each leaf is a part's merge with its successor, and the root is the merge to do first. */
  readonly merges: Float64Array
}

const makeScratch = (capacity: number): Scratch => ({
  piece: new Uint8Array(capacity),
  next: new Int32Array(capacity + 1),
  previous: new Int32Array(capacity + 1),
  merges: new Float64Array(capacity * 2)
})

/** A merge is `rank * OFFSETS + offset`, so the least is the leftmost of the lowest rank. */
const OFFSETS = 2 ** 30

const mergeAt = (vocabulary: Vocabulary, piece: Uint8Array, start: number, end: number): number => {
  const rank = rankOf(vocabulary, piece, start, end)
  return rank === NO_RANK ? Infinity : rank * OFFSETS + start
}

const setLeaf = (tree: Float64Array, leaf: number, value: number): void => {
  let least = value
  for (let node = leaf; node > 0 && tree[node] !== least; node >>= 1) {
    tree[node] = least
    const sibling = tree[node ^ 1]!
    if (sibling < least) least = sibling
  }
}

/** Byte-pair merging in n log n steps. js-tiktoken's own encoder looks every pair up again after each merge. */
const countParts = (vocabulary: Vocabulary, { piece, next, previous, merges }: Scratch, size: number): number => {
  for (let i = 0; i < size; i++) {
    next[i] = i + 1
    previous[i] = i - 1
    merges[size + i] = i + 1 < size ? mergeAt(vocabulary, piece, i, i + 2) : Infinity
  }
  for (let node = size - 1; node > 0; node--) merges[node] = Math.min(merges[2 * node]!, merges[2 * node + 1]!)

  let parts = size
  for (; merges[1] !== Infinity; parts--) {
    const start = merges[1]! & (OFFSETS - 1)
    const absorbed = next[start]!
    const end = next[absorbed]!
    const before = previous[start]!
    next[start] = end
    previous[end] = start
    setLeaf(merges, size + absorbed, Infinity)
    if (before >= 0) setLeaf(merges, size + before, mergeAt(vocabulary, piece, before, end))
    setLeaf(merges, size + start, end < size ? mergeAt(vocabulary, piece, start, next[end]!) : Infinity)
  }
  return parts
}

const encoder = new TextEncoder()

/** Writes a range of the text as UTF-8 and returns its size. Calling the encoder costs more than copying a word. */
const encodeRange = (text: string, start: number, end: number, into: Uint8Array): number => {
  for (let i = start; i < end; i++) {
    const code = codeAt(text, i)
    if (code >= 0x80) return encoder.encodeInto(text.slice(start, end), into).written
    into[i - start] = code
  }
  return end - start
}

/** Puts a bound on each `*` and `+`, which keeps a piece short and the regex engine's backtracking stack small. */
const boundRuns = (pattern: string): string =>
  pattern.replace(/\\.|\[(?:\\.|[^\]\\])*\]|[*+]/g, (term) =>
    term === "*" ? `{0,${MAX_RUN}}` : term === "+" ? `{1,${MAX_RUN}}` : term
  )

/**
 * A token counter for one of js-tiktoken's rank files, which it reads on first use. It takes linear time, treats
 * special tokens as plain text, and keeps no cache.
 */
export const makeExactCounter = (ranks: TiktokenBPE): ((text: string) => number) => {
  const splitter = new RegExp(boundRuns(ranks.pat_str), "uy")
  let vocabulary: Vocabulary | undefined
  let scratch = makeScratch(256)

  return (text) => {
    vocabulary ??= loadVocabulary(ranks.bpe_ranks)
    let tokens = 0
    for (let start = 0; start < text.length;) {
      splitter.lastIndex = start
      const end = splitter.test(text) ? splitter.lastIndex : start
      if (end <= start) {
        // js-tiktoken also skips what a custom pattern does not match.
        start += text.codePointAt(start)! > 0xffff ? 2 : 1
        continue
      }
      const mostBytes = (end - start) * 3
      if (mostBytes > scratch.piece.length) scratch = makeScratch(mostBytes * 2)
      const size = encodeRange(text, start, end, scratch.piece)
      tokens += rankOf(vocabulary, scratch.piece, 0, size) === NO_RANK ? countParts(vocabulary, scratch, size) : 1
      start = end
    }
    return tokens
  }
}

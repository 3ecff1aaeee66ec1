/** Finds where the values in UTF-8 JSON begin and end, without reading them. It checks no syntax. */

const [QUOTE, BACKSLASH, SLASH, LETTER_U, COMMA, COLON] = [0x22, 0x5c, 0x2f, 0x75, 0x2c, 0x3a] as const
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d] as const

/** What makes an item worth parsing. A false alarm costs only time. */
export interface Signs {
  /** How a string in it may begin, in ASCII. End with a quote to mean the whole string. */
  readonly openings: ReadonlyArray<string>
  /** Whether a field that is a list counts, when it is empty or holds anything but objects. */
  readonly oddLists: boolean
}

export class Scanner {
  /** Whether the value that `endOfValue` last passed shows one of the signs. */
  showsSign = false
  private readonly bytes: Uint8Array

  constructor(
    bytes: Uint8Array,
    private readonly signs: Signs
  ) {
    // A Buffer finds a byte twice as fast.
    this.bytes = globalThis.Buffer?.from(bytes.buffer, bytes.byteOffset, bytes.length) ?? bytes
  }

  /** The offset of the bracket that opens the list in a top-level field, if the field's name is spelt plainly. */
  startOfList(field: string): number | undefined {
    const { bytes } = this
    const key = `"${field}"`
    let at = this.afterSpace(0)
    for (let before: number = OPEN_OBJECT; bytes[at] === before; before = COMMA) {
      const start = this.afterSpace(at + 1)
      if (this.matched(start, key) === key.length) {
        const colon = this.afterSpace(start + key.length)
        const value = this.afterSpace(colon + 1)
        return bytes[colon] === COLON && bytes[value] === OPEN_LIST ? value : undefined
      }
      at = this.endOfValue(start)
    }
    return undefined
  }

  isObject(start: number): boolean {
    return this.bytes[this.afterSpace(start)] === OPEN_OBJECT
  }

  isComma(at: number): boolean {
    return this.bytes[at] === COMMA
  }

  /** The offset of the comma or bracket that follows a value, or the length if there is none. */
  endOfValue(start: number): number {
    const { bytes, signs } = this
    let [depth, inList] = [0, false]
    this.showsSign = false
    for (let at = start; at < bytes.length; at++) {
      const byte = bytes[at]
      if (byte === QUOTE) {
        this.showsSign ||= this.mayOpenWithSign(at + 1)
        at = this.endOfString(at)
      } else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) {
        if (depth-- === 0) return at
      } else if (byte === COMMA || byte === OPEN_LIST || byte === OPEN_OBJECT) {
        if (byte !== COMMA && ++depth === 2) inList = byte === OPEN_LIST
        if (depth === 0) return at
        if (depth === 2 && inList && signs.oddLists) this.showsSign ||= !this.isObject(at + 1)
      }
    }
    return bytes.length
  }

  private endOfString(start: number): number {
    const { bytes } = this
    for (let at = bytes.indexOf(QUOTE, start + 1); at >= 0; at = bytes.indexOf(QUOTE, at + 1)) {
      let escapes = 0
      while (bytes[at - 1 - escapes] === BACKSLASH) escapes++
      if (escapes % 2 === 0) return at
    }
    return bytes.length
  }

  private mayOpenWithSign(start: number): boolean {
    const { bytes } = this
    for (const opening of this.signs.openings) {
      const end = start + this.matched(start, opening)
      if (end === start + opening.length) return true
      // These two escapes can spell ordinary characters.
      if (bytes[end] === BACKSLASH && (bytes[end + 1] === LETTER_U || bytes[end + 1] === SLASH)) return true
    }
    return false
  }

  /** How much of `text` stands at `start`. */
  private matched(start: number, text: string): number {
    let length = 0
    while (length < text.length && this.bytes[start + length] === text.charCodeAt(length)) length++
    return length
  }

  private afterSpace(start: number): number {
    let at = start
    while (this.bytes[at]! <= 0x20) at++
    return at
  }
}

/** Both providers send a conversation as a list of items, of which a message has a list of parts. */
import { type Json, objectsOf } from "../internal/base/json.js"
import type { Piece } from "../internal/providers/blocksForTransform.js"

export const contentsOf = (item: Json): ReadonlyArray<Json> => {
  if (item.role === undefined) return [item]
  return typeof item.content === "string" ? [{ type: "text", text: item.content }] : objectsOf(item.content)
}

/** A request's parts, in the form by which they are matched with the history's. `pieceOf` reads all but text. */
export const piecesOf = (items: ReadonlyArray<Json>, pieceOf: (part: Json) => Piece): ReadonlyArray<Piece> =>
  items.flatMap((item) =>
    contentsOf(item).map((part): Piece => {
      if (typeof part.text !== "string") return pieceOf(part)
      const kind = item.role === "user" ? "user" : item.role === "assistant" ? "reply" : "other"
      return { kind, key: kind === "other" ? "" : part.text.trim() }
    })
  )

/** The items that hold the first `count` pieces, and those that hold the rest. A message may be cut in two. */
export const splitAt = (items: ReadonlyArray<Json>, count: number): readonly [Array<Json>, Array<Json>] => {
  let left = count
  for (const [at, item] of items.entries()) {
    if (left === 0) return [items.slice(0, at), items.slice(at)]
    const parts = contentsOf(item)
    if (left < parts.length) {
      const [head, tail] = [parts.slice(0, left), parts.slice(left)].map((content) => ({ ...item, content }))
      return [
        [...items.slice(0, at), head!],
        [tail!, ...items.slice(at + 1)]
      ]
    }
    left -= parts.length
  }
  return [items.slice(), []]
}

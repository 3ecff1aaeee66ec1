import { isJson } from "../base/json.js"
import { type PartMark, withPartMark } from "../history/marks.js"
import { holdsFile, type Part, type Placed, textOfPart } from "../history/parts.js"
import { isLarger } from "./enforce.js"
import { idOfPart, pointerTo } from "./recallPointers.js"
import type { Run } from "./runState.js"

/** How a part was shortened. */
export type ShortenMark = Pick<PartMark, "edit" | "kept">

export const shorten = (
  placed: Placed,
  rewrite: (pointer: string) => Part,
  mark: ShortenMark,
  run: Run
): Placed | undefined => {
  const { meter, pendingArchive } = run
  const archive = idOfPart(placed.part, run)
  const pointer = pointerTo(archive, run)
  const wasObject = placed.part.type === "tool-result" && isJson(placed.part.result)
  const part = withPartMark(rewrite(pointer === undefined ? "" : ` [${pointer}]`), {
    edit: mark.edit ?? "cut",
    kept: mark.kept,
    archive,
    ...(wasObject && { wasObject })
  })
  const removed = textOfPart(placed.part).length - textOfPart(part).length
  if (!holdsFile(placed.part) && removed <= 0) return undefined
  if (isLarger(meter.counter.part(part) - meter.counter.part(placed.part), () => removed)) return undefined
  pendingArchive?.keep(placed.part, part.type === "tool-result" ? "tool" : "assistant")
  return { at: placed.at, index: placed.index, part }
}

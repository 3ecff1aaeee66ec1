/** File names, strategy names and error messages come from outside, and must only ever show as text. */
import { getSystemErrorMap } from "node:util"

const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`

/** On one line, with whatever would command a terminal or reorder the text spelt out. */
export const printable = (text: string): string => text.replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, escape)

/** As `printable`, but line breaks and tabs stay. */
export const printableLines = (text: string): string => text.replaceAll("\r\n", "\n").replace(/[^\n\t]+/g, printable)

/** JSON on one line, which is also safe on a terminal and inside a script element. */
export const jsonOf = (value: unknown): string => printable(JSON.stringify(value)).replaceAll("<", escape)

export const htmlOf = (text: string): string =>
  printable(text).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)

/** A system error's cause without its code and path, or any other error's message. */
export const messageOf = (error: unknown): string => {
  if (!(error instanceof Error)) return String(error)
  return getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1] ?? error.message
}

export const whole = (number: number): string => Math.round(number).toLocaleString("en-US")

export const counted = (number: number, noun: string): string => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`

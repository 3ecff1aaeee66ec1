/** An object that is read and edited as plain JSON and never decoded, so that fields which we do not know pass through. */
export type Json = Readonly<Record<string, unknown>>

export const isJson = (value: unknown): value is Json =>
  typeof value === "object" && value !== null && !Array.isArray(value)

export const objectOf = (value: unknown): Json => (isJson(value) ? value : {})

export const objectsOf = (value: unknown): ReadonlyArray<Json> => (Array.isArray(value) ? value.filter(isJson) : [])

/** No JSON text parses to `undefined`, so that stands for failure. */
export const tryParse = (text: string): unknown => {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

export const parse = (text: string): Json | undefined => {
  const value = tryParse(text)
  return isJson(value) ? value : undefined
}

/** An object literal, and no instance of a class. */
export const isPlain = (value: unknown): value is Json =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype

export const isEmpty = (value: object | undefined): boolean => {
  for (const _ in value) return false
  return true
}

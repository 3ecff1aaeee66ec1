import * as Effect from "effect/Effect"

/** A hash for names that must not collide, whoever chooses the text. */
export const sha256 = (text: string): Effect.Effect<string> =>
  Effect.promise(async () => {
    const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text))
    return new Uint8Array(digest).toHex()
  })

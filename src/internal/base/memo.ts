/** Remembers `f`'s result for as long as its argument lives. */
export const memo = <K extends object, V>(f: (key: K) => V): ((key: K) => V) => {
  const cache = new WeakMap<K, V>()
  return (key) => cache.getOrInsertComputed(key, f)
}

const MOST_REMEMBERED = 256

/** Remembers `f`'s results for a bounded number of names. */
export const memoByName = <V>(f: (name: string) => V): ((name: string) => V) => {
  const cache = new Map<string, V>()
  return (name) => {
    if (cache.size > MOST_REMEMBERED) cache.clear()
    return cache.getOrInsertComputed(name, f)
  }
}

/** Remembers `f`'s result for as long as its argument lives. */
export const memo = <K extends object, V extends {}>(f: (key: K) => V): ((key: K) => V) => {
  const cache = new WeakMap<K, V>()
  return (key) => {
    let value = cache.get(key)
    if (value === undefined) cache.set(key, (value = f(key)))
    return value
  }
}

const MOST_REMEMBERED = 256

/** Remembers `f`'s results for a bounded number of names. */
export const memoByName = <V>(f: (name: string) => V): ((name: string) => V) => {
  const cache = new Map<string, V>()
  return (name) => {
    if (cache.size > MOST_REMEMBERED) cache.clear()
    if (!cache.has(name)) cache.set(name, f(name))
    return cache.get(name)!
  }
}

"""What the shipped assembly programs must print, worked out in Python."""

MASK = 2**64 - 1


def collatz(limit):
    lines = []
    for start in range(2, limit):
        value = start
        while 1 < value < 2**47:
            value = 3 * value + 1 if value % 2 else value // 2
        if value > 1:
            lines.append(f"{start} passes 2^47\n")
    return "".join(lines) + f"checked below {limit}\n"


def hashchain(steps):
    value = 1
    for step in range(steps):
        value = ((value ^ value >> 29) * 0x9E3779B97F4A7C15 + step) & MASK
    return f"{value:016x}\n"


def _lattices(count, size):
    state = 0x2545F4914F6CDD1D
    for _ in range(count):
        bits = ""
        while len(bits) < size:
            state ^= state << 13 & MASK
            state ^= state >> 7
            state ^= state << 17 & MASK
            bits += "".join(str(state >> 8 * byte + bit & 1) for bit in range(8) for byte in range(8))
        yield [-1 if bit == "1" else 1 for bit in bits[:size]]


def ising(count, side=32, threshold=None):
    threshold = -65536 * side if threshold is None else threshold
    for number, spins in reversed(list(enumerate(_lattices(count, side * side)))):
        energy = -sum(4096 // (j - i) * spins[i] * spins[j] for j in range(len(spins)) for i in range(j))
        if energy < threshold:
            return f"lattice {number} has energy {energy}\n"
    return f"no lattice has energy below {threshold}\n"

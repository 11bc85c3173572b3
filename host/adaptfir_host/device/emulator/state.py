"""The words that rp2040py and the compiled core share: sixteen registers, and then these."""

REGISTERS = 16
APSR = 16
PRIMASK = 17
INTERRUPT_WAITS = 18  # so that lifting PRIMASK would start its handler
SPIN_LOCKS, DIVIDEND, DIVISOR, QUOTIENT, REMAINDER, DIVIDER_STATUS = range(19, 25)
WORDS = 25

ROM_BYTES, FLASH_BYTES, RAM_BYTES = 16 * 2**10, 16 * 2**20, 264 * 2**10

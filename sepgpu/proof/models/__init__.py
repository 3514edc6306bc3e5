"""Regressions. Each is a system of constraints, which is posed as a problem like any other.

`families` says what each row asks of the coefficients, and `constraints` writes that out.
`elimination` is exact linear algebra, by which `finiteness` finds the aliased and the finite
coefficients. `signs` proves which way the others go. `certificate` is the stored form,
and checks one.
"""

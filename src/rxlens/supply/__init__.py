"""What fills supply: their days, doses and overlaps, within a patient and a class.

`classes` says which fills belong together, `histories` lines them up, `overlap` pairs them, and
`observation` says on which days a patient could have been seen. `study` sets all that up for a run.
"""

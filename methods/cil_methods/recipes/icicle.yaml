# Where the paper and its code differ, this follows the code, which it can be checked against.
extends: icicle_code.yaml
title: ICICLE
summary: Prototypical parts whose explanations are kept in place, as the authors' code runs it. For small data sets, see icicle_plus.
stores: a teacher

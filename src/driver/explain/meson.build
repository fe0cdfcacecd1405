refusal_sources = files('refusal.c')
driver_sources += refusal_sources + files('journal.c', 'names.c', 'sentences.c', 'vendor_codes.c')

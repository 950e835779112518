tests:
  - name: each element of the book is a row
    expect:
      book: 22
      book.rejects: 0
      final: 22
  - name: the second file is the whole book again, with three orders added and two changed
    params: {input: data/book_mod.json}
    expect:
      final: 25
  - name: a price keeps its digits, and an absent size is NULL
    params: {input: data/small.json}
    expect:
      final:
        columns: [TIMESTAMP, SYMBOL, BOOKID, SIDE, SIZE, PRICE]
        rows:
          - ["2026-03-02 08:30:00", SHIBEUR, 9007199254740993, Buy, 5000000, 0.00001234]
          - ["2026-03-02 08:30:00", SHIBEUR, 9007199254740994, Sell, null, 0.00001240]

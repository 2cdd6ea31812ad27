async def test_review_names_an_encoding_other_than_utf8(review, propose):
    old = "# 設定ファイルを読み込む\n"
    propose("a.py", old.encode("shift_jis"), f"{old}# 結果を保存する\n".encode("shift_jis"))
    async with review(size=(80, 24)) as user:
        await user.sees("Encoding: Shift-JIS (detected; it may be wrong).", "結果を保存する")

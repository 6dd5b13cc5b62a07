"""What a study is made from. Nothing here imports torch or Django, so the site can check it all."""

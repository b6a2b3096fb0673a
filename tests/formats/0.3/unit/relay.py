def on_event(event):
    if event["type"] == "alert":
        return {"switched": True}
    return None

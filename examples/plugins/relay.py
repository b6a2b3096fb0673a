"""Closes a relay for a moment at each alert. Options: pin, and if wanted alert, seconds and active_low."""

import time

import Jetson.GPIO as GPIO

settings = {"alert": None, "seconds": 1, "active_low": False}


def start(options):
    settings.update(options)
    settings["on"], settings["off"] = (GPIO.LOW, GPIO.HIGH) if settings["active_low"] else (GPIO.HIGH, GPIO.LOW)
    GPIO.setmode(GPIO.BOARD)  # pins go by their place on the header
    GPIO.setup(settings["pin"], GPIO.OUT, initial=settings["off"])  # this also releases it after a kill
    settings["seconds"] = float(settings["seconds"])  # so that a mistake shows now, and not with the relay closed


def on_event(event):
    if event["type"] != "alert" or settings["alert"] not in (None, event["alert"]):
        return None
    try:
        GPIO.output(settings["pin"], settings["on"])
        time.sleep(settings["seconds"])  # keep this below the plug-in's `timeout`
    finally:
        GPIO.output(settings["pin"], settings["off"])
    return {"switched_for": event["id"]}


def stop():
    GPIO.output(settings["pin"], settings["off"])  # no GPIO.cleanup(), after which nothing would hold the pin off

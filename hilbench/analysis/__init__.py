"""From what was observed of a case to its figures, findings and prediction. Nothing here touches a device."""

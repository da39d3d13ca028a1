/* The functions of Core Foundation that `chrono` names, so that the command links. Nothing runs them. */
void CFRelease(void) {}
void CFStringGetBytes(void) {}
void CFStringGetCStringPtr(void) {}
void CFStringGetLength(void) {}
void CFTimeZoneCopySystem(void) {}
void CFTimeZoneGetName(void) {}
void CFTimeZoneResetSystem(void) {}

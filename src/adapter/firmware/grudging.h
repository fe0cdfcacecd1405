/* The grudging profile's rules. Each is something that hardware could do and Linux not notice. */
#pragma once

#include "firmware/firmware.h"

/* Returns the status that refuses a well-formed request that no public driver sends, or 0. */
uint32_t grudging_check(struct firmware *firmware, const union message_buffer *request);

/* Takes from a response what Linux does not look at, and lowers the limits that it reports. */
void grudging_amend(const union message_buffer *request, union message_buffer *response);

/* How late the reply to the channel's request of this number is. */
uint64_t grudging_delay_ns(uint32_t number);

/* Returns whether a doorbell counts. It may bring completions that stand for no request. */
bool grudging_doorbell(struct firmware *firmware, uint32_t offset, uint64_t value);

include "broken.yar"

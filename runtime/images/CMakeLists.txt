# The store of images, as its readers see it.
policyc_library(images USES base home)
policyc_unit_tests(images_test images)

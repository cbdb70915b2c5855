program threads
  use omp_lib
  integer :: i, total = 0
  call omp_set_num_threads(4)
  !$omp parallel do num_threads(3) reduction(+:total)
  do i = 0, 99
    total = total + i
  end do
  print '(i0, 1x, i0)', total, omp_get_max_threads()
end program
